//! Signals sent to the agent, and the process groups that must not outlive it.

use std::{io, process::ExitCode};

use futures_util::{Stream, StreamExt, stream};
use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use tokio::signal::unix::{SignalKind, signal};

pub fn listen(signals: &[Signal]) -> io::Result<impl Stream<Item = Signal> + Unpin + use<>> {
    let each = signals.iter().map(|&kind| {
        let mut listener = signal(SignalKind::from_raw(kind as i32))?;
        Ok(stream::poll_fn(move |context| listener.poll_recv(context).map(|received| received.map(|()| kind))))
    });
    Ok(stream::select_all(each.collect::<io::Result<Vec<_>>>()?))
}

/// Drops `work` when the agent is told to stop. PID 1 would otherwise ignore that, and hold up its Pod's deletion.
pub async fn until_stopped(work: impl Future<Output = ExitCode>) -> io::Result<ExitCode> {
    let mut stop = listen(&[Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP, Signal::SIGQUIT])?;
    Ok(tokio::select! {
        code = work => code,
        Some(signal) = stop.next() => exit_code(signal as i32),
    })
}

/// What a shell reports for a process that `signal` killed.
pub fn exit_code(signal: i32) -> ExitCode {
    u8::try_from(128 + signal).map_or(ExitCode::FAILURE, ExitCode::from)
}

/// A process group that dies when this is dropped.
pub struct ProcessGroup(Option<Pid>);

impl ProcessGroup {
    pub fn led_by(leader: Option<u32>) -> Self {
        Self(leader.map(|id| Pid::from_raw(id.cast_signed())))
    }

    pub fn spare(mut self) {
        self.0 = None;
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let _ = killpg(leader, Signal::SIGKILL);
        }
    }
}
