//! The two copies of a workload's record, as they are stored: its `MigrationRecord`, and `status.gates` of its report.
//! Older versions know only the second.
//!
//! Losing an entry would run a migration again. So an entry that this version can't read is kept as it is, and so are
//! the unknown fields of the others.

use kube::{Resource, api::ObjectMeta};
use lifecycle_engine::{
    api::{
        LifecycleReport,
        record::{GateRecord, Migration, MigrationRecord, Releases, Runs, SeenStep},
        report::ReleaseStatus,
    },
    k8s::pod::items,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::jobs::Run;
use crate::cluster::raw::without_managed_fields;

/// The parts of a report that gates use.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = LifecycleReport)]
pub struct Report {
    #[serde(deserialize_with = "without_managed_fields")]
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub status: Value,
}

impl Report {
    pub fn gates(&self) -> StoredRecord {
        StoredRecord(self.status["gates"].clone())
    }

    pub fn has_policy(&self, id: &str) -> bool {
        items(&self.status["policies"]).iter().any(|policy| policy == id)
    }

    pub fn release(&self) -> ReleaseStatus {
        ReleaseStatus::deserialize(&self.status).unwrap_or_default()
    }
}

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = MigrationRecord)]
pub struct RecordObject {
    #[serde(deserialize_with = "without_managed_fields")]
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: StoredRecord,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct StoredRecord(pub Value);

const MIGRATIONS: &str = "migrations";
const RELEASES: &str = "releases";
const AFTER_STEPS: &str = "afterSteps";
const COMPLETED_JOBS: &str = "completedJobs";

impl StoredRecord {
    /// `None` if something other than a list is stored there.
    fn list(&self, field: &str) -> Option<&[Value]> {
        let list = &self.0[field];
        ((self.0.is_object() || self.0.is_null()) && (list.is_array() || list.is_null())).then(|| items(list))
    }

    pub fn is_readable(&self) -> bool {
        self.list(MIGRATIONS).is_some_and(|entries| entries.iter().all(|entry| read_migration(entry).is_some()))
    }

    /// Whether there is an entry that this version can't read, and that may be about this run.
    pub fn may_hide(&self, run: &Run) -> bool {
        let key = [("policy", &run.policy), ("step", &run.step), ("revision", &run.revision)];
        let may_be_it =
            |entry: &Value| key.iter().all(|(field, own)| entry[field].as_str().is_none_or(|it| it == *own));
        self.list(MIGRATIONS)
            .is_none_or(|all| all.iter().any(|entry| may_be_it(entry) && read_migration(entry).is_none()))
    }

    /// The entries that can be read.
    pub fn runs(&self) -> Runs {
        Runs {
            migrations: self.read(MIGRATIONS, read_migration),
            releases: self.read(RELEASES, read),
            after_steps: self.read(AFTER_STEPS, read),
        }
    }

    fn read<T>(&self, field: &str, read: fn(&Value) -> Option<T>) -> Vec<T> {
        self.list(field).unwrap_or_default().iter().filter_map(read).collect()
    }

    pub fn has_completed(&self, job: &str) -> bool {
        self.list(COMPLETED_JOBS).is_some_and(|jobs| jobs.iter().any(|name| name == job))
    }

    /// Takes from the report's copy what another version has written there since, as during a rollback.
    pub fn absorb(&mut self, report: &Self) {
        let theirs = report.runs();
        let is_unknown =
            |it: &&Value| read_migration(it).is_none() && self.list(MIGRATIONS).is_some_and(|own| !own.contains(it));
        let unknown: Vec<_> = report.list(MIGRATIONS).unwrap_or_default().iter().filter(is_unknown).cloned().collect();
        if !unknown.is_empty() {
            self.0[MIGRATIONS] = [items(&self.0[MIGRATIONS]), &unknown].concat().into();
        }
        self.edit(|GateRecord { runs: own, .. }| {
            for entry in theirs.migrations.into_iter().filter(|entry| entry.contents.is_none()) {
                let key = |it: &'_ Migration| [&it.policy, &it.step, &it.revision, &it.job].map(String::clone);
                match own.migrations.iter_mut().find(|known| key(known) == key(&entry)) {
                    Some(known) if known.since < entry.since && known.reruns.is_none() => *known = entry,
                    Some(_) => {}
                    None => own.migrations.push(entry),
                }
            }
            for entry in theirs.releases {
                if let Some(known) =
                    own.releases.iter_mut().find(|it| (&it.policy, &it.step) == (&entry.policy, &entry.step))
                {
                    let is_new = |name: &String| known.label == entry.label && !known.migrated.contains(name);
                    let missing: Vec<_> = entry.migrated.into_iter().filter(is_new).collect();
                    known.migrated.splice(..0, missing);
                }
            }
        });
    }

    pub fn edit(&mut self, edit: impl FnOnce(&mut GateRecord)) {
        for (field, list) in self.patch(edit).into_iter().flatten() {
            self.0[field] = list;
        }
    }

    /// The merge patch that makes this edit, unless it changes nothing. The edit sees only the entries that can be read.
    pub fn patch(&self, edit: impl FnOnce(&mut GateRecord)) -> Option<Map<String, Value>> {
        let mut record = GateRecord { completed_jobs: self.read(COMPLETED_JOBS, read), runs: self.runs() };
        edit(&mut record);
        let lists = [
            self.rewritten(MIGRATIONS, read_migration, &record.runs.migrations),
            self.rewritten(RELEASES, read::<Releases>, &record.runs.releases),
            self.rewritten(AFTER_STEPS, read::<SeenStep>, &record.runs.after_steps),
            self.rewritten(COMPLETED_JOBS, read::<String>, &record.completed_jobs),
        ];
        Some(lists.into_iter().flatten().collect::<Map<_, _>>()).filter(|patch| !patch.is_empty())
    }

    /// The field with its new list, if that differs.
    fn rewritten<T: PartialEq + Serialize>(
        &self,
        field: &str,
        read: fn(&Value) -> Option<T>,
        wanted: &[T],
    ) -> Option<(String, Value)> {
        let stored = self.list(field)?;
        let before: Vec<_> = stored.iter().map(read).collect();
        let as_stored = |item| before.iter().position(|old| old.as_ref() == Some(item)).map(|at| stored[at].clone());
        let mut list: Vec<_> = wanted.iter().map(|item| as_stored(item).unwrap_or_else(|| json!(item))).collect();
        for (at, unreadable) in stored.iter().enumerate().filter(|(at, _)| before[*at].is_none()) {
            list.insert(at.min(list.len()), unreadable.clone());
        }
        (list != stored).then(|| (field.to_owned(), list.into()))
    }

    /// The fields that the two copies share.
    pub fn shared(&self) -> Map<String, Value> {
        let lists = [MIGRATIONS, RELEASES, AFTER_STEPS].into_iter().filter(|field| !self.0[field].is_null());
        lists.map(|field| (field.to_owned(), self.0[field].clone())).collect()
    }
}

/// The defaults of these fields would be guesses about whether a migration has run.
fn read_migration(entry: &Value) -> Option<Migration> {
    let is_complete = ["policy", "step", "revision", "state"].iter().all(|field| entry[field].is_string());
    read(entry).filter(|_| is_complete)
}

fn read<T: for<'a> Deserialize<'a>>(entry: &Value) -> Option<T> {
    T::deserialize(entry).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::yaml;

    fn run(revision: &str) -> Run {
        Run { policy: "p".into(), step: "s".into(), revision: revision.into(), ..Run::default() }
    }

    #[test]
    fn an_edit_keeps_the_entries_and_fields_that_are_not_understood() {
        let kept = [
            yaml("{policy: p, step: s, revision: a, state: Succeeded, release: v1}"),
            yaml("{policy: p, step: s, revision: b, state: Superseded}"),
        ];
        let removed = yaml("{policy: p, step: s, revision: c, state: Failed}");
        let record = StoredRecord(json!({"migrations": [kept[0], removed, kept[1]], "completedJobs": [{"name": "x"}]}));
        assert_eq!(record.patch(|_| ()), None);
        let patch = record.patch(|record| {
            record.runs.migrations.retain(|entry| entry.revision != "c");
            record.completed_jobs.push("seed".to_owned());
        });
        assert_eq!(json!(patch), json!({"migrations": kept, "completedJobs": [{"name": "x"}, "seed"]}));
    }

    #[test]
    fn what_is_not_a_list_is_never_written() {
        let add = |record: &mut GateRecord| record.runs.migrations.push(Migration::default());
        for stored in ["migrations: {a: b}", "[1]"] {
            let record = StoredRecord(yaml(stored));
            assert_eq!((record.may_hide(&run("a")), record.patch(add)), (true, None), "{stored}");
        }
    }

    #[test]
    fn an_unreadable_entry_matters_only_to_the_runs_that_it_may_be_about() {
        for (entry, a, b) in [
            ("{policy: p, step: s, revision: a, state: Superseded}", true, false),
            ("{policy: p, step: s, revision: a}", true, false),
            ("{policy: p, step: s, state: Succeeded}", true, true),
            ("{policy: other, step: s, state: Succeeded}", false, false),
        ] {
            let record = StoredRecord(json!({"migrations": [yaml(entry)]}));
            assert!(!record.is_readable());
            assert_eq!((record.may_hide(&run("a")), record.may_hide(&run("b"))), (a, b), "{entry}");
        }
    }

    #[test]
    fn what_an_older_version_recorded_during_a_rollback_is_taken_and_what_it_pruned_is_not() {
        let record = |entries: &[&str], migrated: &str| {
            let entry = |it: &&str| yaml(&format!("{{policy: p, step: s, revision: r, {it}}}"));
            let releases = yaml(&format!("[{{policy: p, step: s, migrated: {migrated}}}]"));
            StoredRecord(json!({"migrations": entries.iter().map(entry).collect::<Vec<_>>(), "releases": releases}))
        };
        let (done, new) = ("job: a, state: Succeeded, contents: [x]", "job: c, state: Succeeded");
        let ended = "job: b, state: Succeeded, since: '2030-01-01T00:00:00Z'";
        let mut own = record(&[done, "job: b, state: Running, contents: [y]"], "[v1]");
        own.absorb(&record(&["job: a, state: Succeeded", ended, new], "[v1, v2]"));
        assert_eq!(own.runs(), record(&[done, ended, new], "[v2, v1]").runs());
    }
}
