//! Whether the container is in the middle of a task.

mod observer;
pub mod reporter;

pub use self::observer::{Observer, State};
