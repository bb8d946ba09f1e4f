//! One request, on a new connection or on one from the pool.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    io,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use lifecycle_engine::api::load::{Client, Connection, FailureKind, Plan, Statuses, USES_A_SECOND};
use tokio::time::{sleep, timeout};

use super::{
    line::{Line, Message},
    transport::{CONNECT_TIMEOUT, Transport},
};

/// Linux's EMFILE and ENFILE, for which `io::ErrorKind` has no name.
const OUT_OF_FILES: [i32; 2] = [24, 23];

pub enum Outcome {
    Answered(u16),
    Failed {
        connection: Connection,
        kind: FailureKind,
        error: String,
        /// Absent if there was no answer.
        status: Option<u16>,
    },
    /// The client itself ran out of something.
    NotSent,
}

struct OpenLine {
    line: Line,
    local_port: u16,
}

/// How far a request has come.
#[derive(Clone, Copy)]
struct Attempt {
    connection: Connection,
    local_port: Option<u16>,
}

impl Attempt {
    const NOT_MADE: Self = Self { connection: Connection::NotMade, local_port: None };
}

pub struct Sender {
    pub transport: Transport,
    message: Message,
    expected: RefCell<Vec<Statuses>>,
    timeout: Duration,
    /// The one that has been idle longest comes first.
    idle: RefCell<VecDeque<OpenLine>>,
    /// Pooled connections that carry a request now.
    busy: Cell<usize>,
    pool_size: usize,
}

impl Sender {
    pub fn new(plan: &Plan) -> Result<Self> {
        Ok(Self {
            transport: Transport::new(plan)?,
            message: Message::new(plan)?,
            expected: plan.expected.clone().into(),
            timeout: Duration::from_secs(plan.timeout_seconds.into()),
            idle: RefCell::default(),
            busy: Cell::new(0),
            pool_size: (plan.rate as usize / plan.clients.len() / USES_A_SECOND as usize)
                .min(plan.pool as usize)
                .max(1),
        })
    }

    pub async fn await_server(&self) {
        loop {
            self.transport.look_up().await;
            if self.transport.connect().await.is_ok() {
                return;
            }
            sleep(Duration::from_millis(200)).await;
        }
    }

    pub async fn request(&self, client: Client) -> Outcome {
        let mut attempt = Attempt::NOT_MADE;
        let is_pooled = client == Client::KeptAlive;
        let idle = is_pooled.then(|| self.take_idle()).flatten();
        self.busy.set(self.busy.get() + usize::from(is_pooled));
        let ended = timeout(self.timeout, self.exchange(client, idle, &mut attempt)).await;
        self.busy.set(self.busy.get() - usize::from(is_pooled));
        let status = if let Ok(Ok(status)) = ended { Some(status) } else { None };
        let (kind, error) = match ended {
            Ok(Ok(status)) if self.is_expected(status) => return Outcome::Answered(status),
            Ok(Ok(status @ ..500)) => (FailureKind::Status, format!("status {status}")),
            Ok(Ok(status)) => (FailureKind::ServerError, format!("status {status}")),
            Ok(Err(Broken::Connect(error))) if is_own_limit(&error) => return Outcome::NotSent,
            Ok(Err(Broken::Connect(error))) if error.kind() == io::ErrorKind::TimedOut => {
                (FailureKind::Timeout, format!("no connection after {} s", CONNECT_TIMEOUT.as_secs()))
            }
            Ok(Err(Broken::Connect(error))) => (FailureKind::Refused, error.to_string()),
            Ok(Err(Broken::Exchange(error))) => (FailureKind::Reset, error.root_cause().to_string()),
            Err(_) => (FailureKind::Timeout, format!("no response after {} s", self.timeout.as_secs())),
        };
        if let (Some(port), None) = (attempt.local_port, status) {
            self.transport.ports.avoid(port, Instant::now());
        }
        Outcome::Failed { connection: attempt.connection, kind, error, status }
    }

    fn is_expected(&self, status: u16) -> bool {
        let mut expected = self.expected.borrow_mut();
        if expected.contains(&Statuses::AsBaseline) && (200..400).contains(&status) {
            *expected = vec![Statuses::Class(status / 100)];
        }
        expected.iter().any(|it| it.contains(status))
    }

    /// None while the pool is to grow.
    fn take_idle(&self) -> Option<OpenLine> {
        let mut idle = self.idle.borrow_mut();
        while idle.len() + self.busy.get() >= self.pool_size {
            if let Some(open) = Some(idle.pop_front()?).filter(|open| !open.line.is_closed()) {
                return Some(open);
            }
        }
        None
    }

    async fn exchange(&self, client: Client, idle: Option<OpenLine>, attempt: &mut Attempt) -> Result<u16, Broken> {
        if let Some(open) = idle {
            *attempt = Attempt { connection: Connection::Reused, local_port: Some(open.local_port) };
            if let Some(status) = self.send(client, open).await? {
                return Ok(status);
            }
        }
        *attempt = Attempt::NOT_MADE;
        let (stream, local_port) = self.transport.connect().await.map_err(Broken::Connect)?;
        *attempt = Attempt { connection: Connection::Fresh, local_port: Some(local_port) };
        let stream = self.transport.secure(stream).await.map_err(anyhow::Error::from)?;
        let line = Line::open(stream, &self.message, client).await?;
        Ok(self
            .send(client, OpenLine { line, local_port })
            .await?
            .ok_or_else(|| anyhow!("the connection was closed before its first request"))?)
    }

    async fn send(&self, client: Client, mut open: OpenLine) -> Result<Option<u16>> {
        let status = open.line.send(&self.message, client).await?;
        if status.is_some() && client == Client::KeptAlive && !open.line.is_closed() {
            self.idle.borrow_mut().push_back(open);
        } else {
            open.line.close();
        }
        Ok(status)
    }
}

#[derive(Debug, thiserror::Error)]
enum Broken {
    #[error(transparent)]
    Connect(io::Error),
    #[error(transparent)]
    Exchange(#[from] anyhow::Error),
}

fn is_own_limit(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::AddrNotAvailable | io::ErrorKind::OutOfMemory)
        || error.raw_os_error().is_some_and(|code| OUT_OF_FILES.contains(&code))
}
