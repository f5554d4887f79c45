fn main() -> std::process::ExitCode {
    yhat::cli::main()
}
