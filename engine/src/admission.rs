//! The whole decision on one new Pod: match, mutate, judge. The webhook, `preview`, `lint` and the reports share it.

use std::{collections::BTreeSet, fmt};

use serde_json::Value;

use crate::{
    api::{Rule, RulePolicy, Severity},
    base::names,
    k8s::{
        network_policy::NetworkPolicy,
        pod::{self, Labels},
        service::Service,
    },
    mutate::{self, Budgets, Environment, GraceLimit, Malformed, Mutation, Note, PodEnvironment, Request, Settings},
    policy::{Matched, Policy, PolicyId, PolicySet, Target, required_policies},
    rules::{self, Finding, Subject, replace_first::Obstacle},
    stored::notes::NoteKind,
};

/// Everything that the decision depends on, except the Pod.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub policies: &'a PolicySet,
    pub settings: &'a Settings,
    pub namespace: &'a str,
    pub namespace_labels: &'a Labels,
    /// The kind of the Pod's workload.
    pub kind: &'a str,
    /// What the workload's report recommends.
    pub learned: &'a Budgets,
    /// The namespace's Services, where they are known.
    pub services: &'a [Service],
    /// Likewise.
    pub network_policies: &'a [NetworkPolicy],
}

#[derive(Debug, Default)]
pub struct Decision {
    pub matched: Matched,
    /// The Pod as the enforcing policies leave it, if there are any.
    pub mutated: Option<Value>,
    pub notes: Vec<Note>,
    /// On the Pod as it is left, less those that are ignored.
    pub findings: Vec<Finding>,
    /// Why the Pod is refused. Empty where it is admitted.
    pub denials: Vec<Denial>,
    pub audits: Vec<Audit>,
}

#[derive(Clone, Debug)]
pub enum Denial {
    /// A label of the Pod requires a policy that is not loaded.
    Missing(String),
    /// The policy has a wait or init step that is not understood, and the Pod can't be gated.
    NotUnderstood(PolicyId),
    Rule {
        policy: PolicyId,
        finding: Finding,
    },
}

impl Denial {
    /// The policy that denies the Pod, if it is loaded.
    pub fn policy(&self) -> Option<&PolicyId> {
        match self {
            Self::Rule { policy, .. } | Self::NotUnderstood(policy) => Some(policy),
            Self::Missing(_) => None,
        }
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing(policy) => write!(
                f,
                "the Pod requires the policy {policy}, which is not loaded: apply the policy, fix it if it is not Ready, \
                 or remove the label that requires it ({} or {})",
                names::REQUIRES_POLICY,
                names::REQUIRES
            ),
            Self::NotUnderstood(policy) => write!(
                f,
                "the policy {policy} has a wait or init step that this version of the operator does not understand, and \
                 a Pod with nodeName cannot wait at a scheduling gate: upgrade the operator, or change the policy"
            ),
            Self::Rule { policy, finding } => {
                write!(f, "the policy {policy} denies {}: {}", finding.rule, finding.message)
            }
        }
    }
}

/// What an Audit policy would do if it alone were switched to Enforce.
#[derive(Clone, Debug)]
pub struct Audit {
    pub policy: PolicyId,
    /// Phrases that follow "would".
    pub changes: Vec<String>,
    pub denies: Vec<Finding>,
}

/// Decides on a Pod. Findings are given whether or not a policy matches it, unless it is over the memory budget.
pub fn decide(pod: &Value, context: Context<'_>, environment: Environment) -> Result<Decision, Malformed> {
    let labels = pod::labels(pod);
    let target = Target {
        namespace: context.namespace,
        namespace_labels: context.namespace_labels,
        labels: &labels,
        kind: context.kind,
    };
    decide_selected(pod, Selected::of(pod, context.policies, &target), context, environment)
}

/// What follows from a Pod's metadata alone.
#[derive(Debug)]
pub struct Selected {
    /// The policies that select it, skipped or not.
    selecting: Matched,
    matched: Matched,
    denials: Vec<Denial>,
}

impl Selected {
    pub fn of(pod: &Value, policies: &PolicySet, target: &Target<'_>) -> Self {
        let is_mirror = pod::annotation(pod, names::MIRROR).is_some();
        let selecting = if is_mirror { Matched::default() } else { policies.selecting(target) };
        let matched = if PolicySet::is_skipped(target.labels) { Matched::default() } else { selecting.clone() };
        Self { selecting, matched, denials: missing_policies(policies, target).filter(|_| !is_mirror).collect() }
    }

    /// Whether the Pod's spec can change the webhook's answer. A skip does not lift a cluster policy's denial.
    pub fn needs_spec(&self) -> bool {
        let can_deny = |policy: &Policy| policy.id.namespace.is_none() && !listed(policy, |it| &it.deny).is_empty();
        !self.matched.is_empty() || self.selecting.enforcing.iter().any(|policy| can_deny(policy))
    }

    /// Whether an earlier call has admitted the Pod. Any stamp will do, since another replica may have had a policy of
    /// a moment earlier. Anyone can write a stamp, so cluster policies still judge the Pod as it is.
    pub fn has_been_applied(&self, pod: &Value, context: Context<'_>, environment: Environment) -> bool {
        let as_it_is =
            || Self { selecting: self.selecting.clone(), matched: Matched::default(), denials: self.denials.clone() };
        pod::annotation(pod, names::POLICIES).is_some()
            && decide_selected(pod, as_it_is(), context, environment).is_ok_and(|it| it.denials.is_empty())
    }

    /// The decision, less its findings, unless it [needs the spec](Self::needs_spec).
    pub fn without_rules(self) -> Decision {
        Decision { denials: self.denials, ..Decision::default() }
    }
}

/// The rest of [`decide`].
pub fn decide_selected(
    pod: &Value,
    Selected { selecting, matched, mut denials }: Selected,
    context: Context<'_>,
    environment: Environment,
) -> Result<Decision, Malformed> {
    if !mutate::fits_in_memory(pod, matched.with_rendered(pod).as_ref().unwrap_or(&matched), environment) {
        return if selecting.is_empty() {
            Ok(Decision { denials, ..Decision::default() })
        } else {
            Err(Malformed::too_large())
        };
    }

    let (mutation, findings) = apply(pod, &matched, context, environment)?;
    let ignored = ignored(pod, &matched);
    let left = mutation.as_ref().map_or(pod, |mutation| &mutation.pod);

    if pod::has_node(pod) {
        denials.extend(matched.merged().with_unknown_init().map(|policy| Denial::NotUnderstood(policy.id.clone())));
    }
    for policy in &selecting.enforcing {
        // A namespace's own denial is its to lift; the cluster's is a guard rail.
        if policy.id.namespace.is_none() || !matched.is_empty() {
            let own_limit = over_own_limit(policy, left, &findings, context);
            let denied = denied(policy, &findings, &ignored).chain(denied(policy, &own_limit, &ignored));
            denials.extend(denied.map(|finding| Denial::Rule { policy: policy.id.clone(), finding }));
        }
    }
    let mut audits = Vec::new();
    for policy in &matched.auditing {
        let if_enforced = matched.enforcing_also(policy);
        let (mutation, findings) = apply(pod, &if_enforced, context, environment)?;
        let mut changes = mutation.map(|mutation| mutate::changes(left, &mutation.pod)).unwrap_or_default();
        let would_replace = if_enforced.replace_timeout().is_some() && matched.replace_timeout().is_none();
        if would_replace && eviction_obstacle(pod, context).is_none() {
            changes.push("replace the Pod before it is evicted".to_owned());
        }
        audits.push(Audit {
            policy: policy.id.clone(),
            changes,
            denies: denied(policy, &findings, &self::ignored(pod, &if_enforced)).collect(),
        });
    }
    let (mutated, notes) = mutation.map(|mutation| (Some(mutation.pod), mutation.notes)).unwrap_or_default();
    let findings = findings.into_iter().filter(|finding| !ignored.contains(&finding.rule)).collect();
    Ok(Decision { matched, mutated, notes, findings, denials, audits })
}

fn apply(
    pod: &Value,
    matched: &Matched,
    context: Context<'_>,
    environment: Environment,
) -> Result<(Option<Mutation>, Vec<Finding>), Malformed> {
    let with_rendered = matched.with_rendered(pod);
    let policy = with_rendered.as_ref().unwrap_or(matched).merged();
    let request = Request {
        policy: &policy,
        stamp: &matched.stamp(),
        kind: context.kind,
        learned: context.learned,
        settings: context.settings,
    };
    let around = PodEnvironment {
        environment,
        namespace_labels: Some(context.namespace_labels),
        services: context.services,
        network_policies: context.network_policies,
    };
    let mutation = (!matched.enforcing.is_empty()).then(|| mutate::mutate(pod, request, around)).transpose()?;
    let mut findings = rules::check(&Subject {
        pod: mutation.as_ref().map_or(pod, |mutation| &mutation.pod),
        kind: context.kind,
        services: context.services,
        awaited_services: &policy.awaited_services(),
        grace_limit: mutation.as_ref().and_then(|mutation| mutation.grace_limit),
    });
    if let Some(Mutation { pod, notes, .. }) = &mutation {
        findings.extend(rules::not_applied(pod, notes));
        // This is no note, since a note stays in the Pod after its cause has gone.
        findings.extend(matched.replace_timeout().and_then(|_| eviction_obstacle(pod, context)).map(|it| it.finding()));
        if !context.settings.evictions && matched.longest_hold(pod).is_some() {
            let message = "busy.holdEvictionSeconds is skipped, because the chart value evictions.enabled is false";
            findings.push(Finding::not_applied(message.to_owned()));
        }
        findings.sort_by_key(|finding| finding.rule.rank());
    }
    Ok((mutation, findings))
}

fn eviction_obstacle(pod: &Value, context: Context<'_>) -> Option<Obstacle> {
    Obstacle::of_pod(pod, context.kind, context.services, context.settings)
}

/// What each enforcing policy would leave out of the Pod if it were the only one. This mutates the Pod once for each.
pub fn left_out_by_each(
    pod: &Value,
    matched: &Matched,
    context: Context<'_>,
    environment: Environment,
) -> Vec<(PolicyId, Finding)> {
    let each = matched.enforcing.iter().flat_map(|policy| {
        let alone = Matched { enforcing: vec![policy.clone()], auditing: Vec::new() };
        let findings = apply(pod, &alone, context, environment).map(|(_, findings)| findings).unwrap_or_default();
        findings.into_iter().map(|finding| (policy.id.clone(), finding))
    });
    each.filter(|(_, finding)| finding.rule == Rule::PolicyNotApplied).collect()
}

/// A stronger policy's limit, or a skip, must not lift the one that a cluster policy denies Pods by.
fn over_own_limit(policy: &Policy, pod: &Value, found: &[Finding], context: Context<'_>) -> Vec<Finding> {
    let is_it = |finding: &Finding| finding.rule == Rule::GraceOverLimit;
    let limit = policy.spec.termination.and_then(|termination| termination.max_grace_period_seconds);
    let own = pod::grace_seconds(pod);
    let Some(limit) = limit.filter(|limit| own > *limit && policy.id.namespace.is_none() && !found.iter().any(is_it))
    else {
        return Vec::new();
    };
    let grace_limit = Some(GraceLimit { limit, own, pre_stop: 0, after_sigterm: own });
    let subject = Subject { pod, kind: context.kind, services: &[], awaited_services: &[], grace_limit };
    rules::check(&subject).into_iter().filter(is_it).collect()
}

fn listed(policy: &Policy, list: fn(&RulePolicy) -> &Option<Vec<Rule>>) -> &[Rule] {
    policy.spec.rules.as_ref().and_then(|rules| list(rules).as_deref()).unwrap_or_default()
}

/// The rules that the Pod or its enforcing policies ask to ignore.
pub fn ignored(pod: &Value, matched: &Matched) -> BTreeSet<Rule> {
    let by_policies = matched.enforcing.iter().flat_map(|policy| listed(policy, |rules| &rules.ignore)).copied();
    by_policies.chain(rules::ignored_by_annotation(pod)).collect()
}

fn denied<'a>(
    policy: &'a Policy,
    findings: &'a [Finding],
    ignored: &'a BTreeSet<Rule>,
) -> impl Iterator<Item = Finding> + 'a {
    let is_lifted = |rule| policy.id.namespace.is_some() && ignored.contains(&rule);
    let deny = listed(policy, |rules| &rules.deny);
    findings.iter().filter(move |finding| deny.contains(&finding.rule) && !is_lifted(finding.rule)).cloned()
}

fn missing_policies(policies: &PolicySet, target: &Target<'_>) -> impl Iterator<Item = Denial> {
    let Target { namespace, labels, .. } = *target;
    let is_missing = move |name: &&str| {
        !policies.leaves_alone(namespace) && policies.reaching(namespace).all(|policy| policy.id.name != *name)
    };
    required_policies(labels).into_iter().filter(is_missing).map(|name| Denial::Missing(name.to_owned()))
}

impl Decision {
    /// The notes that only inform. The others are findings of [`Rule::PolicyNotApplied`].
    pub fn remarks(&self) -> impl Iterator<Item = &Note> {
        self.notes.iter().filter(|note| note.kind == NoteKind::Info)
    }

    /// What the client that creates the Pod is told.
    pub fn warnings(&self, original: &Value) -> Vec<String> {
        let mut warnings = Vec::new();
        for name in required_policies(&pod::labels(original)) {
            if self.matched.enforcing.iter().all(|policy| policy.id.name != name)
                && !self.denials.iter().any(|denial| matches!(denial, Denial::Missing(_)))
            {
                warnings.push(format!("the Pod requires the policy {name}, which is loaded but not enforced on it"));
            }
        }
        if self.matched.is_empty() {
            return warnings;
        }
        let is_bare = pod::items(&original["metadata"]["ownerReferences"]).is_empty();
        if is_bare
            && self.mutated.as_ref().is_some_and(|mutated| changes_own_fields(&original["spec"], &mutated["spec"]))
        {
            warnings.push(
                "a policy changed fields that this Pod sets, so `kubectl apply` of the same file will be rejected: use \
                 `kubectl replace --force`, or a Deployment"
                    .to_owned(),
            );
        }
        warnings.extend(self.remarks().map(ToString::to_string));
        for Audit { policy, changes, denies } in &self.audits {
            if !changes.is_empty() {
                warnings.push(format!("the Audit policy {policy} would {}", changes.join(", ")));
            }
            warnings
                .extend(denies.iter().map(|finding| format!("the Audit policy {policy} would deny {}", finding.rule)));
        }
        let notable = self.findings.iter().filter(|finding| finding.rule.severity() != Severity::Info);
        warnings.extend(notable.map(|finding| format!("{}: {}", finding.rule, finding.message)));
        warnings
    }
}

/// Whether applying `own` again would try to change `mutated`. kubectl leaves alone what the file doesn't mention.
fn changes_own_fields(own: &Value, mutated: &Value) -> bool {
    match (own, mutated) {
        (Value::Object(fields), Value::Object(_)) => fields.iter().any(|(key, value)| {
            // The API server has filled in this default, so the file is unlikely to set it.
            let is_default = key == "terminationGracePeriodSeconds" && value == pod::DEFAULT_GRACE_SECONDS;
            !is_default && changes_own_fields(value, &mutated[key])
        }),
        (Value::Array(items), Value::Array(now)) if items.iter().all(|item| item["name"].is_string()) => {
            // Each named item must still be there, in the same order.
            let mut later = now.iter();
            items
                .iter()
                .any(|item| later.find(|it| it["name"] == item["name"]).is_none_or(|it| changes_own_fields(item, it)))
        }
        _ => !own.is_null() && own != mutated,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Decision, Selected, Target};
    use crate::testing::{Cluster, NAMESPACE, yaml};

    const DENY: &str = "rules: {deny: [hook-tcp-socket]}";
    const SLEEP: &str = "containers: [{preStop: {steps: [sleep: {seconds: 5}]}}]";

    fn pod(metadata: &str) -> serde_json::Value {
        json!({"metadata": yaml(metadata), "spec": yaml("containers: [{name: app, lifecycle: {postStart: {tcpSocket: {port: 1}}}}]")})
    }

    #[test]
    fn only_a_namespaces_own_denial_can_be_lifted() {
        let ignore = ("shop/lenient", "{priority: 9, rules: {ignore: [hook-tcp-socket]}}");
        for (denier, stands) in [("fleet", true), ("shop/strict", false)] {
            let is_denied = |others: &[_], metadata| {
                !Cluster::new(&[&[(denier, DENY)], others].concat()).decide(&pod(metadata)).denials.is_empty()
            };
            assert!(is_denied(&[], "{}"));
            assert_eq!(is_denied(&[ignore], "{}"), stands);
            assert_eq!(is_denied(&[], "labels: {managed-lifecycle.dev/skip: 'true'}"), stands);
            assert_eq!(is_denied(&[], "annotations: {managed-lifecycle.dev/ignore: hook-tcp-socket}"), stands);
        }
    }

    #[test]
    fn the_rules_are_left_out_only_where_they_cannot_change_the_answer() {
        let (skip, other) = ("labels: {managed-lifecycle.dev/skip: 'true'}", "selector: {matchLabels: {app: other}}");
        for (policy, metadata, needs_spec) in [
            (("fleet", DENY), skip, true),
            (("fleet", SLEEP), "{}", true),
            (("fleet", "mode: Audit"), "{}", true),
            (("fleet", SLEEP), skip, false),
            (("shop/strict", DENY), skip, false),
            (("fleet", &format!("mode: Audit\n{DENY}")), skip, false),
            (("fleet", &format!("{other}\n{DENY}")), "{}", false),
            (("fleet", other), "labels: {managed-lifecycle.dev/requires-policy: absent}", false),
        ] {
            let (cluster, pod) = (Cluster::new(&[policy]), pod(metadata));
            let (labels, namespace_labels) = (&crate::k8s::pod::labels(&pod), &cluster.namespace_labels);
            let target = Target { namespace: NAMESPACE, namespace_labels, labels, kind: cluster.kind };
            let selected = Selected::of(&pod, &cluster.policies, &target);
            assert_eq!(selected.needs_spec(), needs_spec, "{policy:?} {metadata}");
            let answer = |it: Decision| (it.warnings(&pod), format!("{:?}", it.denials), it.mutated);
            assert!(needs_spec || answer(selected.without_rules()) == answer(cluster.decide(&pod)), "{policy:?}");
        }
    }

    #[test]
    fn nor_can_the_limit_that_a_cluster_policy_denies_by() {
        let fleet = ("fleet", "{termination: {maxGracePeriodSeconds: 60}, rules: {deny: [grace-over-limit]}}");
        let cluster = Cluster::new(&[fleet, ("shop/team", "termination: {maxGracePeriodSeconds: 4000}")]);
        for (metadata, grace, denials) in
            [("{}", 60, 0), ("{}", 3600, 1), ("labels: {managed-lifecycle.dev/skip: 'true'}", 3600, 1)]
        {
            let mut pod = pod(metadata);
            pod["spec"]["terminationGracePeriodSeconds"] = grace.into();
            assert_eq!(cluster.decide(&pod).denials.len(), denials, "{metadata} {grace}");
        }
    }

    #[test]
    fn audit_changes_and_denies_nothing_and_says_what_it_would() {
        let decision = Cluster::new(&[("fleet", &format!("mode: Audit\n{DENY}\n{SLEEP}"))]).decide(&pod("{}"));
        assert!(decision.mutated.is_none() && decision.denials.is_empty());
        assert_eq!(
            decision.warnings(&pod("{}"))[..2],
            [
                "the Audit policy fleet would give app a preStop, raise the grace period from 30 s to 35 s",
                "the Audit policy fleet would deny hook-tcp-socket",
            ]
        );
    }

    #[test]
    fn a_stamp_shows_that_the_policies_were_applied_but_lifts_no_denial_of_the_cluster() {
        let has_been_applied = |cluster: &Cluster, pod: &serde_json::Value| {
            let (labels, namespace_labels) = (&crate::k8s::pod::labels(pod), &cluster.namespace_labels);
            let target = Target { namespace: NAMESPACE, namespace_labels, labels, kind: cluster.kind };
            Selected::of(pod, &cluster.policies, &target).has_been_applied(pod, cluster.context(), cluster.environment)
        };
        // The policy replaces the hook that it denies.
        let cluster = Cluster::new(&[(
            "fleet",
            &format!("{DENY}\ncontainers: [postStart: {{existing: Replace, steps: [sleep: {{seconds: 1}}]}}]"),
        )]);
        let mut pod =
            json!({"spec": yaml("containers: [{name: app, lifecycle: {postStart: {tcpSocket: {port: 1}}}}]")});
        let admitted = cluster.decide(&pod).mutated.unwrap();
        assert!(has_been_applied(&cluster, &admitted) && !has_been_applied(&cluster, &pod));
        pod["metadata"] = admitted["metadata"].clone();
        assert!(!has_been_applied(&cluster, &pod));
    }

    #[test]
    fn mirror_pods_are_left_alone() {
        let decision = Cluster::new(&[("fleet", &format!("{DENY}\n{SLEEP}"))])
            .decide(&pod("annotations: {kubernetes.io/config.mirror: x}"));
        assert!(decision.mutated.is_none() && decision.denials.is_empty());
    }

    #[test]
    fn a_pod_is_refused_until_the_policy_it_requires_is_loaded() {
        for label in ["requires-policy", "requires"] {
            let pod = pod(&format!("labels: {{managed-lifecycle.dev/{label}: web}}"));
            for (loaded, denials) in [("shop/other", 1), ("elsewhere/web", 1), ("shop/web", 0), ("web", 0)] {
                assert_eq!(Cluster::new(&[(loaded, "{}")]).decide(&pod).denials.len(), denials, "{label} {loaded}");
            }
        }
    }

    #[test]
    fn a_pod_with_both_labels_requires_both_policies() {
        let pod = pod("labels: {managed-lifecycle.dev/requires-policy: a, managed-lifecycle.dev/requires: b}");
        let denials = |loaded: &[_]| Cluster::new(loaded).decide(&pod).denials.len();
        let (a, b) = (("a", "{}"), ("b", "{}"));
        assert_eq!([denials(&[]), denials(&[a]), denials(&[b]), denials(&[a, b])], [2, 1, 1, 0]);
    }

    #[test]
    fn a_bare_pod_is_warned_only_where_its_own_fields_change() {
        let is_warned = |spec| {
            let pod = json!({"spec": yaml(spec)});
            Cluster::new(&[("fleet", SLEEP)])
                .decide(&pod)
                .warnings(&pod)
                .iter()
                .any(|warning| warning.contains("kubectl apply"))
        };
        assert!(!is_warned("{terminationGracePeriodSeconds: 30, containers: [name: app]}"));
        assert!(is_warned("{terminationGracePeriodSeconds: 10, containers: [name: app]}"));
        assert!(is_warned("containers: [{name: app, lifecycle: {preStop: {exec: {command: [x]}}}}]"));
    }
}
