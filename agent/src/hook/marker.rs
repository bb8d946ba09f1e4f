//! The file that tells an app that its container is stopping.

use std::{fs, io};

use crate::paths;

/// The file is empty, so it can be created on a volume that has no free blocks.
pub fn create() -> io::Result<()> {
    fs::write(paths::stopping(), "")
}

/// The volume outlives the container, so every postStart hook calls this. No plan asks for it: an older agent would
/// refuse that plan, and the kubelet kills a container whose postStart hook fails.
pub fn remove() -> io::Result<()> {
    match fs::remove_file(paths::stopping()) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}
