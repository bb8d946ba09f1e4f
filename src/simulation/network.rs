//! The way between a replica and the API server, with all that can go wrong on it.

use std::{convert::Infallible, future::pending, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    Request, Response,
    body::{Bytes, Frame},
};
use kube::{Client, client::Body};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};
use tower::{BoxError, service_fn};

use super::{
    api::{self, Answer, Call},
    promises,
    store::{NAMESPACE, Revision},
    world::{LateWrite, Shared, World},
};
use crate::runtime::client::with_deadlines;

type Reply = Response<UnsyncBoxBody<Bytes, Infallible>>;

/// As the operator asks for.
const WATCH_TIME: Duration = Duration::from_secs(45);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    /// It is not carried out.
    Refused(u16),
    /// It is never answered.
    Stalls,
    /// It is carried out, and the connection breaks.
    AnswerLost,
    /// It is carried out and answered, up to 40 seconds later.
    Late,
    /// The connection breaks, and it is carried out later all the same.
    LateAndLost,
    /// It is carried out now, and again within two seconds, as by a proxy that retries.
    Repeated,
    /// Stands for a bug in the controller that made it.
    Panic,
}

pub fn client(world: &Shared, replica: &str, is_leaders: bool) -> Client {
    let (world, replica) = (world.clone(), replica.to_owned());
    let service = service_fn(move |request: Request<Body>| {
        let (world, replica) = (world.clone(), replica.clone());
        async move {
            let (head, body) = request.into_parts();
            let call = Call::parse(&head, &body.collect().await?.to_bytes());
            let is_leaders = is_leaders && !["leases", "own-events"].contains(&call.resource.as_str());
            let sent_at = world.lock().store.version;
            carry(&world, Call { replica, is_leaders, sent_at, ..call }).await
        }
    });
    with_deadlines(Client::new(service, NAMESPACE))
}

fn choose_fault(world: &mut World, call: &Call) -> Option<Fault> {
    use Fault::{AnswerLost, Late, LateAndLost, Panic, Refused, Repeated, Stalls};
    let cut_off = world.cut_off.get(&call.replica);
    if cut_off.is_some_and(|(until, only_lease)| Instant::now() < *until && (!only_lease || call.resource == "leases"))
    {
        return Some(Refused(503));
    }
    // The leader's writes are few, and what becomes of them matters most.
    let (rate, is_leaders_write) = (world.fault_rate?, call.is_leaders && call.is_write());
    let faults: &[_] = match call.is_write() {
        true if is_leaders_write => {
            &[Refused(500), Stalls, AnswerLost, Late, Late, LateAndLost, LateAndLost, Repeated, Panic]
        }
        true => &[Refused(429), AnswerLost, Late, LateAndLost, Repeated],
        false => &[Refused(429), Refused(500), Refused(500), Stalls],
    };
    world.chance(if is_leaders_write { 3.0 * rate } else { rate }).then(|| faults[world.random.usize(..faults.len())])
}

async fn carry(shared: &Shared, call: Call) -> Result<Reply, BoxError> {
    let (fault, latency) = {
        let mut world = shared.lock();
        let kept = promises::when_sent(&world, &call);
        world.check(kept);
        let fault = choose_fault(&mut world, &call);
        if let Some(fault) = fault {
            world.log(|| format!("fault: {call}: {fault:?}"));
        }
        (fault, Duration::from_millis(world.random.u64(1..30)))
    };
    let answer = match fault {
        Some(Fault::Refused(code)) => Err((code, "Unavailable")),
        Some(Fault::Stalls) => pending().await,
        Some(Fault::Panic) => std::panic::resume_unwind(Box::new("a simulated bug")),
        Some(Fault::Late) => later(shared, call, 40).await,
        Some(Fault::LateAndLost) => {
            drop(later(shared, call, 40));
            return Err("the connection was reset".into());
        }
        None | Some(Fault::AnswerLost | Fault::Repeated) if let Some(version) = call.watch_from => {
            return Ok(watch(shared.clone(), call, version));
        }
        None | Some(Fault::AnswerLost | Fault::Repeated) => {
            sleep(latency).await;
            let answer = api::answer(&mut shared.lock(), &call);
            drop((fault == Some(Fault::Repeated)).then(|| later(shared, call, 2)));
            answer
        }
    };
    sleep(latency).await;
    if fault == Some(Fault::AnswerLost) {
        return Err("the connection was reset".into());
    }
    let (code, body) = match answer {
        Ok(object) => (200, object.to_string()),
        Err((code, reason)) => (code, status(code, reason).to_string()),
    };
    Ok(Response::builder().status(code).body(Full::new(body.into()).boxed_unsync())?)
}

fn status(code: u16, reason: &str) -> Value {
    json!({"kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": reason})
}

/// Carries the call out after a delay, whether or not its answer is still awaited.
fn later(shared: &Shared, call: Call, most_seconds: u64) -> impl Future<Output = Answer> + use<> {
    let (mut world, awaited, shared) = (shared.lock(), Arc::new(()), shared.clone());
    let longest = if world.chance(0.5) { most_seconds.min(4) } else { most_seconds };
    let due = Instant::now() + world.delay(1..longest);
    let replica = if call.is_leaders { call.replica.clone() } else { String::new() };
    world.late_writes.push(LateWrite {
        replica,
        sent: Instant::now(),
        due,
        awaited: Arc::downgrade(&awaited),
        precedes_stop: false,
    });
    let task = tokio::spawn(async move {
        sleep_until(due).await;
        shared.lock().log(|| format!("arrives late: {call}"));
        api::answer(&mut shared.lock(), &call)
    });
    async move { (task.await.unwrap(), awaited).0 }
}

/// A watch can be slow, can fall silent, and can expire with changes still to come. Only a new list shows those.
fn watch(shared: Shared, call: Call, version: u64) -> Reply {
    let (end, open) = (Instant::now() + WATCH_TIME, Arc::new(call.replica.clone()));
    shared.lock().watches.push(Arc::downgrade(&open));
    let changed = shared.lock().store.collection(&call.resource).changed.clone();
    let lines = stream::unfold(Some((shared, call, version, changed, open)), move |state| async move {
        let (shared, call, mut version, changed, open) = state?;
        let event = loop {
            let next = {
                let mut world = shared.lock();
                let revisions = &world.store.collection(&call.resource).revisions;
                revisions.get(revisions.partition_point(|it| it.version <= version)).cloned()
            };
            let Some(next) = next else {
                tokio::time::timeout_at(end, changed.notified()).await.ok()?;
                continue;
            };
            version = next.version;
            if let Some(event) = event(&call, &next) {
                break event;
            }
        };
        let (fault, delay) = {
            let mut world = shared.lock();
            let fault = world.fault_rate.is_some_and(|rate| world.chance(rate)).then(|| world.random.u8(..8));
            if let Some(fault) = fault {
                world.log(|| format!("fault: {call}: watch fault {fault}"));
            }
            (fault, if fault.is_some() { world.delay(0..6) } else { Duration::from_millis(world.random.u64(1..20)) })
        };
        sleep(delay).await;
        match fault {
            Some(0) => pending().await,
            Some(1 | 2) => Some((json!({"type": "ERROR", "object": status(410, "Expired")}), None)),
            _ => Some((event, Some((shared, call, version, changed, open)))),
        }
    });
    Response::new(StreamBody::new(lines.map(|line| Ok(Frame::data(format!("{line}\n").into())))).boxed_unsync())
}

fn event(call: &Call, Revision { version, old, new }: &Revision) -> Option<Value> {
    let [was, is] = [old, new].map(|object| object.as_deref().filter(|it| call.selector.selects(it)));
    let (kind, object) = match (was, is) {
        (None, is) => ("ADDED", is?),
        (Some(_), Some(is)) => ("MODIFIED", is),
        (Some(was), None) => ("DELETED", was),
    };
    let mut event = json!({"type": kind});
    event["object"] = object.clone();
    event["object"]["metadata"]["resourceVersion"] = version.to_string().into();
    Some(event)
}
