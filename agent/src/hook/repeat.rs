//! Sends an HTTP step's request many times, to warm an app up.

use std::cell::{Cell, RefCell};

use futures_util::future::try_join_all;
use hyper::Method;
use lifecycle_plan::{HttpRequest, Repeat};

use super::{action::send, context::Context};
use crate::{expand, failure::Failure, log::Output};

/// Ends at the first request that fails, and logs only that one's answer.
pub async fn run(
    context: &Context<'_>,
    output: &mut Output<'_>,
    method: &Method,
    request: &HttpRequest,
    Repeat { times, parallel }: Repeat,
) -> Result<(), Failure> {
    let (request, output) = (request.expanded(expand::text), RefCell::new(output));
    let (begun, passed) = (Cell::new(0), Cell::new(0));
    let client = async |count: u32| {
        while begun.get() < count {
            begun.update(|begun| begun + 1);
            let response = Box::pin(send(context, method.clone(), &request)).await?;
            response.passed().inspect_err(|_| output.borrow_mut().write(&response.excerpt))?;
            passed.update(|passed| passed + 1);
        }
        Ok::<_, Failure>(())
    };
    // The first request alone waits for the server to listen.
    let all = async {
        client(1).await?;
        try_join_all((0..parallel.unwrap_or(1)).map(|_| client(times))).await.map(drop)
    };
    let result = all.await;
    context.say(format_args!("has had {} of {times} requests answered", passed.get()));
    result
}
