use clap::Parser;
use managed_lifecycle::startup::{self, Options};

// A review is some thousand small allocations, which took the system's allocator a quarter of its time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

// A thread for each of a large node's cores would only cost memory.
#[tokio::main(worker_threads = 2)]
async fn main() -> anyhow::Result<()> {
    startup::main(Options::parse()).await
}
