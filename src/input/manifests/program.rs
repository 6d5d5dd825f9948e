//! Runs another program, with no shell.

use std::io::{self, Write};
use std::process::{Command, Stdio};

pub(crate) enum Failure {
    NotInstalled,
    /// What the program printed as its error.
    Failed(String),
}

/// What the program prints when it is given `input`, which it must read before it prints much.
pub(crate) fn output(command: &mut Command, input: &str) -> Result<String, Failure> {
    let run = |command: &mut Command| {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        // A program that stops before it has read its input says why itself.
        _ = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
        child.wait_with_output()
    };
    match run(command) {
        Ok(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        Ok(output) => Err(Failure::Failed(String::from_utf8_lossy(&output.stderr).trim().into())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Failure::NotInstalled),
        Err(error) => Err(Failure::Failed(error.to_string())),
    }
}
