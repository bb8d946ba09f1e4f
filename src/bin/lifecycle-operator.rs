use clap::Parser;
use managed_lifecycle::operator::{self, Options};

// A thread for each of a large node's cores would only cost memory.
#[tokio::main(worker_threads = 2)]
async fn main() -> anyhow::Result<()> {
    operator::main(Options::parse()).await
}
