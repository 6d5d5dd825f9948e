fn main() -> std::process::ExitCode {
    scalesim::main()
}
