//! Holds a preStop hook until the container has finished its task.

use std::time::{Duration, Instant};

use lifecycle_plan::busy::{FOUND_BUSY, FOUND_IDLE, Sign};

use super::context::Context;
use crate::{
    busy::{Observer, State},
    failure::Failure,
};

const MIN_PAUSE: Duration = Duration::from_millis(100);
const MAX_PAUSE: Duration = Duration::from_secs(5);
const LOOK_LIMIT: Duration = Duration::from_secs(10);
/// A step fails after this many errors in a row, a second apart. One alone may be a server that is out of threads.
const MOST_ERRORS: u32 = 3;

pub(super) async fn wait(context: &Context<'_>, sign: &Sign) -> Result<(), Failure> {
    let (mut observer, mut has_waited, mut errors) = (Observer::new(sign), false, 0);
    // The line is written at once, since the kubelet may end the container before the hook.
    let note = |finding| {
        context.say(finding);
        context.message.add(format_args!("{} {finding}", context.label));
    };
    loop {
        let began = Instant::now();
        let state = context.deadline.limit(observer.look(LOOK_LIMIT)).await.ok_or(Failure::StillBusy)?;
        // A costly check must not take the processor from the task.
        let mut pause = (began.elapsed() * 4).clamp(MIN_PAUSE, MAX_PAUSE);
        match state {
            State::Idle => {
                has_waited.then(|| note(FOUND_IDLE));
                return Ok(());
            }
            // An app that is too slow to answer is more likely to be working than not.
            State::Busy | State::Late => {
                errors = 0;
                (!std::mem::replace(&mut has_waited, true)).then(|| note(FOUND_BUSY));
            }
            State::Unknown(failure) if errors + 1 == MOST_ERRORS => return Err(failure),
            State::Unknown(_) => (errors, pause) = (errors + 1, Duration::from_secs(1)),
        }
        if !context.deadline.pause(pause).await {
            return Err(Failure::StillBusy);
        }
    }
}
