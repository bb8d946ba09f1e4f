//! `busy`: what each container shows when it is in the middle of a task, and where the operator can ask for that.

use std::collections::{BTreeMap, BTreeSet};

use lifecycle_plan::{
    busy::{Reporter, Sign},
    gauge::Gauge,
};
use serde_json::Value;

use super::{
    notes::{Notes, Topic},
    pass::Pass,
    plans::{self, Unusable},
};
use crate::{
    api::Busy,
    k8s::pod,
    stored::busy::{MAX_SOURCES, Source, Sources},
};

/// The reporter that each container's postStart hook is to start. `taken` are the relay's port numbers.
pub fn reporters(
    pod: &Value,
    original: &Value,
    taken: impl Iterator<Item = u16>,
    pass: &Pass<'_>,
) -> BTreeMap<String, Reporter> {
    if !pass.request.policy.has_busy() || pass.host_network {
        return BTreeMap::new();
    }
    let mut taken: BTreeSet<_> = pod::declared_ports(pod).chain(taken).collect();
    let settled = pod::long_running(pod).filter(|container| pass.is_settled(container));
    taken.extend(settled.filter_map(reporter_in).map(|reporter| reporter.port));
    let reporter = |container: &Value| {
        let busy = pass.policy_for(original, container).busy.filter(|_| !pass.is_settled(container))?;
        let Ok(Sign::Checks(checks)) = plans::sign(&busy, container, pass) else { return None };
        let port = (busy.port()..=u16::MAX).find(|port| taken.insert(*port))?;
        Some((pod::name(container).to_owned(), Reporter { port, period_seconds: busy.period(), checks }))
    };
    pod::long_running(pod).filter_map(reporter).collect()
}

fn reporter_in(container: &Value) -> Option<Reporter> {
    pod::agent_plan(&container["lifecycle"]["postStart"])?.ok()?.busy
}

/// Takes the Pod as the mutation leaves it.
pub fn sources(original: &Value, mutated: &Value, pass: &Pass<'_>, notes: &mut Notes) -> Sources {
    let mut sources = Sources::new();
    if !pass.request.policy.has_busy() {
        return sources;
    }
    let pod = pod::relay::without(mutated);
    for container in pod::long_running(&pod) {
        let Some(busy) = pass.policy_for(original, container).busy else { continue };
        let name = pod::name(container);
        let why_not = match gauge(&busy, container, pass) {
            Ok(_) if sources.len() == MAX_SOURCES => format!("it asks at most {MAX_SOURCES} containers of a Pod"),
            Ok(gauge) => {
                sources.insert(name.to_owned(), Source { gauge, period_seconds: busy.period() });
                continue;
            }
            Err(why) => why.to_string(),
        };
        notes.left_out(Topic::Busy, format!("the operator cannot tell whether {name} is busy: {why_not}"));
    }
    if !sources.is_empty() && pass.request.kind == "StatefulSet" {
        let message =
            "busy cannot choose the Pods that a scale-down removes: a StatefulSet always removes its last ones";
        notes.left_out(Topic::Busy, message.to_owned());
    }
    sources
}

fn gauge(busy: &Busy, container: &Value, pass: &Pass<'_>) -> Result<Gauge, Unusable> {
    match plans::sign(busy, container, pass)? {
        _ if pass.host_network => Err(Unusable::AddressIsTheNodes),
        Sign::Gauge(gauge) => Ok(gauge),
        Sign::Checks(_) => reporter_in(container).map(|reporter| reporter.gauge()).ok_or(Unusable::NoReporter),
    }
}
