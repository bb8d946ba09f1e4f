//! One request, on a new connection or on one from the pool.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    io,
    time::Duration,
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

pub struct Sender {
    pub transport: Transport,
    message: Message,
    expected: RefCell<Vec<Statuses>>,
    timeout: Duration,
    /// The one that has been idle longest comes first.
    idle: RefCell<VecDeque<Line>>,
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
        let mut connection = Connection::NotMade;
        let is_pooled = client == Client::KeptAlive;
        let line = is_pooled.then(|| self.take_idle()).flatten();
        self.busy.set(self.busy.get() + usize::from(is_pooled));
        let ended = timeout(self.timeout, self.exchange(client, line, &mut connection)).await;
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
        Outcome::Failed { connection, kind, error, status }
    }

    fn is_expected(&self, status: u16) -> bool {
        let mut expected = self.expected.borrow_mut();
        if expected.contains(&Statuses::AsBaseline) && (200..400).contains(&status) {
            *expected = vec![Statuses::Class(status / 100)];
        }
        expected.iter().any(|it| it.contains(status))
    }

    /// None while the pool is to grow.
    fn take_idle(&self) -> Option<Line> {
        let mut idle = self.idle.borrow_mut();
        while idle.len() + self.busy.get() >= self.pool_size {
            if let Some(line) = Some(idle.pop_front()?).filter(|line| !line.is_closed()) {
                return Some(line);
            }
        }
        None
    }

    async fn exchange(&self, client: Client, idle: Option<Line>, connection: &mut Connection) -> Result<u16, Broken> {
        if let Some(line) = idle {
            *connection = Connection::Reused;
            if let Some(status) = self.send(client, line).await? {
                return Ok(status);
            }
        }
        *connection = Connection::NotMade;
        let stream = self.transport.connect().await.map_err(Broken::Connect)?;
        *connection = Connection::Fresh;
        let stream = self.transport.secure(stream).await.map_err(anyhow::Error::from)?;
        let line = Line::open(stream, &self.message, client).await?;
        Ok(self
            .send(client, line)
            .await?
            .ok_or_else(|| anyhow!("the connection was closed before its first request"))?)
    }

    async fn send(&self, client: Client, mut line: Line) -> Result<Option<u16>> {
        let status = line.send(&self.message, client).await?;
        if status.is_some() && client == Client::KeptAlive && !line.is_closed() {
            self.idle.borrow_mut().push_back(line);
        } else {
            line.close();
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
