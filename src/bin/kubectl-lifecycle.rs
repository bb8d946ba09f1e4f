fn main() -> std::process::ExitCode {
    managed_lifecycle::cli::main()
}
