//! `render`: the manifests with the policies written in, for a cluster with no webhook.

use std::{
    collections::BTreeSet,
    io::{self, IsTerminal, Write},
    sync::Arc,
};

use anyhow::{Result, bail, ensure};
use lifecycle_engine::{
    base::names,
    k8s::pod,
    mutate::{self, Settings},
    policy::{MAX_RENDERED_BYTES, Policy},
};
use serde_json::{Value, json};

use super::verdict::Verdict;
use crate::{
    args::{Files, Render, Scope},
    input::{self, Source},
    inventory::{Entry, Evaluated, Inventory, Pods},
    manifest::{policy::is_policy, print::yaml},
    terminal::{self, Output},
};

/// These would tell the webhook that it has seen the Pod, or ask the operator for something.
const NOT_RENDERED: [&str; 3] = [names::POLICIES, names::CONTAINERS, names::BUSY_SOURCES];

pub fn run(args: &Render, scope: &Scope, out: &mut Output) -> Result<Verdict> {
    let Input { inventory, mut objects, is_function_call } = read(args, scope)?;
    let mut refusals = BTreeSet::new();
    let accept = |rendered: Rendered| {
        rendered.warnings.iter().for_each(|warning| terminal::warn(warning));
        refusals.extend(rendered.refusals);
        for policy in &rendered.policies {
            let place = inventory.place_of(&policy.id).unwrap_or_default();
            let fields = policy.fields_for_operator().into_iter();
            refusals
                .extend(fields.map(|it| format!("{place}: the policy {} needs the operator for {it}", policy.id.name)));
        }
        objects.push(rendered.object);
        Ok(())
    };
    inventory.map(|entry, evaluated| render(entry, evaluated, args), accept)?;
    if !refusals.is_empty() {
        for refusal in &refusals {
            terminal::error(&terminal::escape_controls(refusal));
        }
        return Ok(Verdict::Fail);
    }
    if is_function_call {
        objects = vec![json!({"apiVersion": "config.kubernetes.io/v1", "kind": "ResourceList", "items": objects})];
    }
    // Nothing is printed before all has succeeded, since it may be piped to kubectl.
    let documents = objects.iter().map(yaml).collect::<Result<Vec<_>>>()?;
    write!(out, "{}", documents.join("---\n"))?;
    Ok(Verdict::Pass)
}

struct Input {
    inventory: Inventory,
    /// The policies that are printed too. They come first, so that they exist before their Pods.
    objects: Vec<Value>,
    is_function_call: bool,
}

fn read(args: &Render, scope: &Scope) -> Result<Input> {
    let mut files = args.files.clone();
    if files.paths.is_empty() {
        ensure!(!io::stdin().is_terminal(), "name the manifests with -f, or pipe them to this command");
        files = Files { paths: vec!["-".into()], ..files };
    }
    let mut all = Vec::new();
    let mut outcome = input::read(&files, |object, source| {
        all.push((object, source));
        Ok(())
    });
    std::mem::take(&mut outcome.unreadable).into_result()?;
    let is_function_call = outcome.is_function_call;
    let objects =
        all.iter().map(|(object, _)| object).filter(|it| args.keep_policies && is_policy(it)).cloned().collect();
    let namespace = scope.namespace.clone().or_else(|| only_namespace(&all)).unwrap_or_else(|| "default".to_owned());
    let mut invalid = Ok(());
    let (mut inventory, _) = Inventory::from_objects(&files, &namespace, |accept| {
        invalid = all.into_iter().try_for_each(|(object, source)| accept(object, source));
        outcome
    });
    invalid?;
    if inventory.policies.iter().next().is_none() {
        bail!("the input has no ManagedLifecycle or ClusterManagedLifecycle; add one, as in -f policy.yaml -f -");
    }
    let image = args.agent_image.clone().unwrap_or(inventory.settings.image);
    inventory.settings = Settings { image, image_pull_secrets: args.image_pull_secret.clone(), ..inventory.settings };
    Ok(Input { inventory, objects, is_function_call })
}

/// A chart often names its release's namespace in some objects only, and Helm does not tell a post-renderer which it is.
fn only_namespace(objects: &[(Value, Source)]) -> Option<String> {
    let placed =
        objects.iter().map(|(object, _)| object).filter(|it| it["kind"] == "Service" || it["spec"].is_object());
    let mut named = placed.filter_map(|object| object["metadata"]["namespace"].as_str()).filter(|it| !it.is_empty());
    let first = named.next()?;
    named.all(|other| other == first).then(|| first.to_owned())
}

#[derive(Default)]
struct Rendered {
    object: Value,
    policies: Vec<Arc<Policy>>,
    warnings: Vec<String>,
    refusals: Vec<String>,
}

fn render(entry: &Entry, evaluated: Option<(&Pods, Evaluated)>, args: &Render) -> Result<Rendered> {
    let Some((pods, Evaluated { mut object, pod, mut decision, .. })) = evaluated else {
        return Ok(Rendered { object: entry.object()?, ..Rendered::default() });
    };
    let title =
        format!("{}: {}", entry.source.as_ref().map(Source::start).unwrap_or_default(), pods.as_written(&object));
    let warnings = decision.warnings(&pod).iter().map(|warning| format!("{title}: {warning}")).collect();
    let mut refusals: Vec<_> = decision.denials.iter().map(|why| format!("{title} is denied: {why}")).collect();
    // What an earlier run has written stays, as it does in the webhook.
    let policies = decision.matched.with_rendered(&pod).as_ref().unwrap_or(&decision.matched).as_rendered();
    if let Some(mut mutated) = decision.mutated.take().filter(|mutated| mutate::is_changed(&pod, mutated)) {
        let is_ours = |it: &Value| [names::AGENT_CONTAINER, names::RELAY_CONTAINER].contains(&pod::name(it));
        if args.agent_image.is_none() && pod::init_containers(&mutated).iter().any(is_ours) {
            bail!("{title} needs the agent or the relay; name their image with --agent-image");
        }
        if let Some(annotations) = mutated["metadata"]["annotations"].as_object_mut() {
            annotations.retain(|key, _| !NOT_RENDERED.contains(&key.as_str()));
        }
        if policies.len() > MAX_RENDERED_BYTES {
            refusals.push(format!("{title}: its policies have more than {} KiB together", MAX_RENDERED_BYTES >> 10));
        }
        mutated["metadata"]["annotations"][names::RENDERED] = policies.into();
        pods.kind.write_back(&mut object, mutated);
    }
    Ok(Rendered { object, policies: decision.matched.enforcing, warnings, refusals })
}
