//! The relay's command line.

use std::{error::Error, process::ExitCode};

use lifecycle_relay::{server::Server, trigger};

const USAGE: &str = "usage: lifecycle-relay serve PLAN | stop CONTROL-PORT";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).map(|it| it.to_string_lossy().into_owned()).collect();
    match run(&arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{}relay: {error}", lifecycle_plan::MESSAGE_PREFIX);
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &[String]) -> Result<(), Box<dyn Error>> {
    match arguments {
        [verb, plan] if verb == "serve" => Ok(Server::new(lifecycle_plan::decode(plan)?)?.run()?),
        [verb, port] if verb == "stop" => Ok(trigger::pull(port.parse()?)?),
        _ => Err(USAGE.into()),
    }
}
