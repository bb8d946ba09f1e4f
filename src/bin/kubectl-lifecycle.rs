// Reading manifests is mostly small allocations that cross threads, where the system's allocator took a third of the time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    lifecycle_plugin::main()
}
