//! Releases, rollbacks, scaling, Job outcomes and changes of leader, in any order.

use std::collections::BTreeSet;

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use super::{
    followers::{BY_IMAGE, BY_LABEL, policy},
    *,
};

#[derive(Clone, Copy, Debug)]
enum Step {
    /// To a new release, or back to an earlier one.
    ApplyDeployment(u32),
    /// A follower's update, scale-up or scheduled run.
    CreateFollower(u32),
    Scale(i32),
    EndJob {
        succeeds: bool,
    },
    DeleteEndedJobs,
    PruneReplicaSets,
    Pass,
    /// The leader dies between creating a Job and writing any record.
    InterruptedPass,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        3 => (1..=4u32).prop_map(Step::ApplyDeployment),
        3 => (1..=4u32).prop_map(Step::CreateFollower),
        1 => (0..=2).prop_map(Step::Scale),
        3 => any::<bool>().prop_map(|succeeds| Step::EndJob { succeeds }),
        1 => select(&[Step::DeleteEndedJobs, Step::PruneReplicaSets, Step::InterruptedPass][..]),
        6 => Just(Step::Pass),
    ]
}

/// What has really happened, beside what the operator knows.
struct World {
    shop: Shop,
    /// Each release of the Deployment, in the order in which their ReplicaSets were created.
    created: Vec<u32>,
    wanted: Option<u32>,
    replicas: i32,
    pods: BTreeMap<String, u32>,
    running: Option<(MigrationJob, u32)>,
    begun: BTreeSet<u32>,
    succeeded: BTreeSet<u32>,
    /// The successes that the operator has written down.
    known: BTreeSet<u32>,
}

fn release_of(job: &MigrationJob) -> u32 {
    job.run.image.trim_start_matches("app:").parse().unwrap()
}

impl World {
    fn age(&self, release: u32) -> Option<usize> {
        self.created.iter().position(|it| *it == release)
    }

    fn replica_set(&mut self, release: u32) -> Option<&mut Object> {
        self.shop.1.get_mut(&format!("web-{release}"))
    }

    /// A ReplicaSet that serves keeps its Pods until another one is ready. Any other loses them at once.
    fn converge(&mut self) {
        for release in self.created.clone() {
            let (is_wanted, replicas) = (self.wanted == Some(release), self.replicas);
            let Some(replica_set) = self.replica_set(release) else { continue };
            let keeps_pods = is_wanted || !replica_set.status.is_null();
            replica_set.spec["replicas"] = if keeps_pods { replicas } else { 0 }.into();
            let (name, has_pods) = (format!("web-{release}"), replica_set.spec["replicas"] != 0);
            let mut template = replica_set.template().clone();
            if !has_pods {
                replica_set.status = Value::Null;
            }
            self.shop.0.pods.retain(|pod| pod.name() != name);
            if has_pods {
                template["metadata"]["ownerReferences"] = owner("ReplicaSet", &name);
                self.shop.admit(&name, template);
                self.pods.insert(name, release);
            }
        }
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::ApplyDeployment(release) => {
                if self.replica_set(release).is_some() {
                    self.shop.make_wanted("web", &release.to_string());
                } else {
                    self.shop.deploy(release);
                    self.created.iter_mut().filter(|it| **it == release).for_each(|it| *it = 0);
                    self.created.push(release);
                    let time = Timestamp::from_second(self.created.len().try_into().unwrap()).unwrap();
                    self.replica_set(release).unwrap().metadata.creation_timestamp = typed(json!(time));
                }
                self.wanted = Some(release);
                self.converge();
            }
            Step::CreateFollower(release) => {
                let name = format!("follower-{}", self.pods.len());
                self.shop.follow(&name, "Job", release);
                self.pods.insert(name, release);
            }
            Step::Scale(replicas) => {
                self.replicas = replicas;
                self.converge();
            }
            Step::EndJob { succeeds } => {
                let Some((job, release)) = self.running.take() else { return };
                self.shop.set_job(
                    &job,
                    if succeeds { JobState::Complete } else { failed("BackoffLimitExceeded") },
                    false,
                );
                self.succeeded.extend(succeeds.then_some(release));
            }
            Step::DeleteEndedJobs => self.shop.0.jobs.existing.retain(|_, view| !view.is_recorded),
            Step::PruneReplicaSets => {
                // Kubernetes prunes only after a rollout has completed.
                if let Some(wanted) = self.wanted.filter(|it| self.known.contains(it) && self.running.is_none()) {
                    self.pass(true);
                    self.pass(true);
                    let name = format!("web-{wanted}");
                    self.shop.1.retain(|own, it| *own == name || it.spec["replicas"] != 0);
                }
            }
            Step::Pass => self.pass(true),
            Step::InterruptedPass => self.pass(false),
        }
    }

    fn pass(&mut self, completes: bool) {
        self.shop.0.surveys.insert(Workload::new("Deployment", "web"));
        let decision = self.shop.decide_after(5);
        assert!(decision.undecided.is_empty(), "{}", decision.summary());
        self.check_pods(&decision);
        if let Some(job) = decision.starts.values().flatten().next().map(|start| start.job.clone()) {
            self.check_start(release_of(&job));
            self.shop.set_job(&job, JobState::Running, false);
            self.begun.insert(release_of(&job));
            self.running = Some((job.clone(), release_of(&job)));
        }
        if !completes {
            return;
        }
        self.shop.save(&decision);
        for outcome in decision.outcomes.values() {
            self.shop.record_progress(&outcome.job, &outcome.progress);
            self.shop.0.jobs.existing.get_mut(&outcome.job.name.clone()).unwrap().is_recorded |=
                outcome.job_patch.is_some();
            self.known.extend((outcome.progress.state == MigrationState::Succeeded).then(|| release_of(&outcome.job)));
        }
        for pod in &decision.release {
            self.shop.0.pods.retain(|gated| gated.name() != pod.name());
            let release = self.pods[pod.name()];
            if let Some(replica_set) = self.replica_set(release).filter(|_| pod.name().starts_with("web")) {
                replica_set.status = json!({"readyReplicas": 1});
            }
        }
    }

    fn check_pods(&self, decision: &Decision) {
        for pod in &self.shop.0.pods {
            let release = self.pods[pod.name()];
            if decision.release.contains(pod) {
                let covers =
                    |done: &u32| *done == release || self.age(release).is_some_and(|own| self.age(*done) > Some(own));
                assert!(self.succeeded.iter().any(covers), "{} started before its migration", pod.name());
            } else {
                assert!(!self.known.contains(&release), "{} waits, but its release is migrated", pod.name());
                let is_told = decision.events.iter().any(|(object, _)| *object == pod.reference);
                assert!(
                    is_told || !decision.starts.is_empty() || !decision.outcomes.is_empty(),
                    "{} is stranded",
                    pod.name()
                );
            }
        }
    }

    fn check_start(&self, release: u32) {
        assert!(self.running.is_none(), "two Jobs run at once");
        assert!(!self.succeeded.contains(&release), "{release} migrates again");
        for newer in self.begun.iter().filter(|it| self.age(**it) > self.age(release)) {
            let one_has_failed = !self.succeeded.contains(newer) || self.begun.contains(&release);
            assert!(one_has_failed && self.wanted == Some(release), "{release} migrates after {newer}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn no_pod_starts_early_or_waits_in_vain(release in select(&[BY_IMAGE, BY_LABEL][..]), steps in vec(step(), 1..40)) {
        let (created, pods, begun, succeeded, known) = Default::default();
        let shop = Shop::new(&policy(release));
        let mut world = World { shop, created, wanted: None, replicas: 1, pods, running: None, begun, succeeded, known };
        let finish = [Step::Pass, Step::EndJob { succeeds: true }, Step::Pass].repeat(3);
        for step in steps.into_iter().chain([Step::CreateFollower(5), Step::ApplyDeployment(5)]).chain(finish) {
            world.take(step);
        }
        world.pass(true);
        prop_assert!(world.shop.0.pods.iter().all(|pod| world.pods[pod.name()] != 5));
    }
}
