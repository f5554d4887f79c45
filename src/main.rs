fn main() -> std::process::ExitCode {
    yhat::main()
}
