//! The settings of a suggested policy, each with its reason, and the spec that they make.

use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Setting {
    /// Absent for a field outside `containers`, and for one that is for every container.
    pub container: Option<String>,
    pub field: Field,
    pub value: Value,
    pub why: String,
}

/// How a setting could harm a workload that works, as a sentence for its owner.
pub type Risk = &'static str;

/// Settings that belong together, or why they are left to the workload's owner.
pub type Proposal = Result<Vec<Setting>, Risk>;

/// In the order in which they are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Field {
    Sidecar,
    ExistingPostStart,
    PostStartStep,
    PreStopTimeout,
    PreStopStep,
    StartupBudget,
    Readiness,
    Liveness,
    BoostLimit,
    RelayPorts,
    Shutdown,
}

impl Field {
    /// The object that holds it, and its key there.
    pub fn path(self) -> (&'static str, &'static str) {
        match self {
            Self::Sidecar => ("init", "sidecars"),
            Self::ExistingPostStart => ("postStart", "existing"),
            Self::PostStartStep => ("postStart", "steps"),
            Self::PreStopTimeout => ("preStop", "timeoutSeconds"),
            Self::PreStopStep => ("preStop", "steps"),
            Self::StartupBudget => ("probes", "startupBudgetSeconds"),
            Self::Readiness => ("probes", "readiness"),
            Self::Liveness => ("probes", "liveness"),
            Self::BoostLimit => ("startupBoost", "cpuLimit"),
            Self::RelayPorts => ("relay", "ports"),
            Self::Shutdown => ("termination", "shutdownSeconds"),
        }
    }

    /// Its value is one item of a list.
    pub fn is_item(self) -> bool {
        matches!(self, Self::Sidecar | Self::PostStartStep | Self::PreStopStep)
    }

    pub fn is_in_container(self) -> bool {
        !matches!(self, Self::Sidecar | Self::Shutdown)
    }
}

impl Setting {
    pub fn new(container: &str, field: Field, value: impl Into<Value>, why: impl Into<String>) -> Self {
        let container = field.is_in_container().then(|| container.to_owned());
        Self { container, field, value: value.into(), why: why.into() }
    }

    /// Whether it would also be harmless in a container that something else adds to the Pod.
    fn suits_any_container(&self) -> bool {
        self.field == Field::PreStopStep && self.value["sleep"].is_object()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Settings(pub Vec<Setting>);

impl Settings {
    /// A field that is set twice keeps the larger number.
    pub fn with(&self, more: &[Setting]) -> Self {
        let mut all = self.0.clone();
        for new in more {
            let is_same = |old: &&mut Setting| {
                (&old.container, old.field) == (&new.container, new.field)
                    && (!new.field.is_item() || old.value == new.value)
            };
            match all.iter_mut().find(is_same) {
                Some(old) if new.value.as_u64() > old.value.as_u64() => *old = new.clone(),
                Some(_) => {}
                None => all.push(new.clone()),
            }
        }
        all.sort_by(|a, b| (&a.container, a.field).cmp(&(&b.container, b.field)));
        Self(all)
    }

    /// Leaves the containers' names out where all of them get the same, so that more workloads can share a policy.
    pub fn generalized(&self, containers: &[&str]) -> Self {
        let (named, others): (Vec<_>, Vec<_>) = self.0.iter().partition(|it| it.container.is_some());
        let unnamed = |name: &str| -> Vec<Setting> {
            let own = named.iter().filter(|it| it.container.as_deref() == Some(name));
            own.map(|it| Setting { container: None, ..(*it).clone() }).collect()
        };
        let common = containers.first().map(|name| unnamed(name)).unwrap_or_default();
        let is_uniform =
            common.len() * containers.len() == named.len() && containers.iter().all(|it| unnamed(it) == common);
        if is_uniform && common.iter().all(Setting::suits_any_container) {
            Self(others.into_iter().cloned().collect()).with(&common)
        } else {
            self.clone()
        }
    }

    /// Those of each entry in `containers`.
    pub fn entries(&self) -> Vec<(Option<&str>, Vec<&Setting>)> {
        let all: Vec<&Setting> = self.0.iter().filter(|it| it.field.is_in_container()).collect();
        all.chunk_by(|a, b| a.container == b.container).map(|it| (it[0].container.as_deref(), it.to_vec())).collect()
    }

    /// A policy's spec, without its selector.
    pub fn spec(&self) -> Value {
        let mut spec = object(self.0.iter().filter(|it| !it.field.is_in_container()));
        let entries = self.entries().into_iter().map(|(name, settings)| {
            let mut entry = object(settings);
            entry["name"] = name.unwrap_or("*").into();
            entry
        });
        spec["containers"] = entries.collect();
        spec
    }
}

fn object<'a>(settings: impl IntoIterator<Item = &'a Setting>) -> Value {
    let mut object = json!({});
    for Setting { field, value, .. } in settings {
        let (parent, key) = field.path();
        match &mut object[parent][key] {
            Value::Array(items) => items.push(value.clone()),
            place => *place = if field.is_item() { json!([value]) } else { value.clone() },
        }
    }
    object
}
