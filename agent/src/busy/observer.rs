//! Looks at the sign that a policy gives.

use std::time::Duration;

use lifecycle_plan::{
    HttpRequest,
    busy::Sign,
    gauge::{Gauge, Unreadable},
};
use tokio::time::timeout;

use crate::{
    attempt::{self, Verdict},
    failure::Failure,
    net::{database::CheckMethod, http},
};

pub enum State {
    Idle,
    Busy,
    /// There was no answer in time.
    Late,
    Unknown(Failure),
}

pub struct Observer<'a> {
    sign: &'a Sign,
    methods: Vec<CheckMethod>,
}

impl<'a> Observer<'a> {
    pub fn new(sign: &'a Sign) -> Self {
        let checks = if let Sign::Checks(checks) = sign { checks.len() } else { 0 };
        Self { sign, methods: vec![CheckMethod::FIRST; checks] }
    }

    pub async fn look(&mut self, limit: Duration) -> State {
        match self.sign {
            Sign::Checks(checks) => match attempt::all(checks, &mut self.methods, limit).await {
                Verdict::AllPass => State::Busy,
                Verdict::Fails(..) => State::Idle,
                Verdict::Late(_) => State::Late,
                Verdict::None(_, failure) => State::Unknown(failure),
            },
            Sign::Gauge(gauge) => match timeout(limit, Box::pin(level(gauge))).await {
                Ok(Ok(0)) => State::Idle,
                Ok(Ok(_)) => State::Busy,
                Ok(Err(failure)) => State::Unknown(failure),
                Err(_) => State::Late,
            },
        }
    }
}

async fn level(gauge: &Gauge) -> Result<u16, Failure> {
    let (port, path) = (gauge.port, gauge.path.clone());
    let headers = vec![("Accept".to_owned(), "text/plain".to_owned())];
    let request = HttpRequest { https: false, host: None, port, path, headers, body: None };
    let response = http::get(&request, http::Body::with_gauge(gauge)).await?;
    response.passed()?;
    Ok(response.level.unwrap_or(Err(Unreadable::NoMetric))?)
}
