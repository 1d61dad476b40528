fn main() -> std::process::ExitCode {
    qlive::run(0)
}
