//! Whether a migration needs a Pod, such as its database. Such a Pod is no follower: the two would wait for each other.

use lifecycle_plan::check::Subject;
use serde_json::Value;

use super::merge::Merged;
use crate::{
    api::Dependency,
    k8s::{
        pod::{self, Labels},
        service::{Service, Target, TargetPort},
    },
};

/// Of PostgreSQL, PgBouncer, MySQL, ProxySQL, SQL Server, Oracle, MongoDB, CockroachDB, YugabyteDB, Cassandra,
/// ClickHouse, Neo4j, Elasticsearch, Redis and its Sentinel.
const DATABASE_PORTS: [u16; 15] =
    [5432, 6432, 3306, 6033, 1433, 1521, 27017, 26257, 5433, 9042, 8123, 7687, 9200, 6379, 26379];
const DATABASE_WORDS: [&str; 8] = ["DB", "DATABASE", "DATASOURCE", "PG", "POSTGRES", "SQL", "MONGO", "REDIS"];
const ADDRESS_WORDS: [&str; 8] = ["HOST", "ADDR", "SERVER", "ENDPOINT", "URL", "URI", "DSN", "CONN"];

/// What tells the part that a Pod has in a release.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Member {
    pub labels: Labels,
    pub images: Vec<String>,
    /// The ports that have a name.
    ports: Vec<(String, u16)>,
}

/// How sure it is that a migration connects to a Service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Connection {
    /// Its name is somewhere in the environment that the step has copied. So are those of the app's other parts.
    Possible,
    Certain,
}

impl Member {
    /// For a Pod or a Pod template.
    pub fn of(pod: &Value) -> Self {
        let pod = &*pod::relay::without(pod);
        let ports = pod::long_running(pod).flat_map(|container| pod::items(&container["ports"]));
        let named =
            |port: &Value| Some((port["name"].as_str()?.to_owned(), port["containerPort"].as_u64()?.try_into().ok()?));
        Self { labels: pod::labels(pod), images: pod::images(pod).collect(), ports: ports.filter_map(named).collect() }
    }

    fn number(&self, target: &Target) -> Option<u16> {
        match &target.port {
            TargetPort::Number(number) => Some(*number),
            TargetPort::Name(name) => self.ports.iter().find(|(own, _)| *own == **name).map(|(_, number)| *number),
        }
    }

    /// The Services that can send it a connection.
    fn services<'a>(&self, all: &'a [Service]) -> impl Iterator<Item = &'a Service> {
        all.iter().filter(|service| {
            !service.selector.is_empty()
                && service.selector.iter().all(|(key, value)| self.labels.get(key) == Some(value))
                && (service.targets.is_empty() || service.targets.iter().any(|it| self.number(it).is_some()))
        })
    }

    pub fn shares_service_with(&self, other: &Labels, services: &[Service]) -> bool {
        self.services(services).any(|it| it.selector.iter().all(|(key, value)| other.get(key) == Some(value)))
    }

    /// Whether one of the policy's waits is for a Service of this Pod.
    pub fn is_awaited(&self, policy: &Merged<'_>, services: &[Service]) -> bool {
        self.services(services).any(|service| {
            policy.waits.iter().any(|(dependency, _)| match dependency {
                Dependency::Service(name) => *name == service.name,
                Dependency::Job(_) => false,
                Dependency::Network(check) => check.planned(&|_| Some(0)).is_ok_and(|check| {
                    matches!(check.subject(), Subject::Name(host) | Subject::Server(Some(host)) if leads_to(host, service))
                }),
            })
        })
    }

    /// The same, or whether a Service leads to a database's usual port. A Secret can hide every other sign of a database.
    pub fn is_needed(&self, policy: &Merged<'_>, services: &[Service]) -> bool {
        let is_database = |target: &Target| self.number(target).is_some_and(|it| DATABASE_PORTS.contains(&it));
        self.services(services).any(|service| service.targets.iter().any(is_database))
            || self.is_awaited(policy, services)
    }

    /// Whether the step's container names a Service of this Pod.
    pub fn connection_from(&self, step: &Value, services: &[Service]) -> Option<Connection> {
        let command = pod::argv(step).join(" ");
        let urls = command.split_whitespace().filter(|word| word.contains("://")).map(|it| (it, Connection::Certain));
        let variables = pod::items(&step["env"]).iter().filter_map(|variable| {
            let name = pod::name(variable);
            let has = |words: &[&str]| words.iter().any(|word| name.to_uppercase().contains(word));
            let is_certain = has(&ADDRESS_WORDS) && (has(&DATABASE_WORDS) || command.contains(name));
            Some((variable["value"].as_str()?, if is_certain { Connection::Certain } else { Connection::Possible }))
        });
        let texts = urls.chain(variables).chain([(command.as_str(), Connection::Possible)]);
        let names_it = |text| hosts(text).any(|host| self.services(services).any(|it| leads_to(host, it)));
        texts.filter(|(text, _)| names_it(text)).map(|(_, connection)| connection).max()
    }
}

/// Whether a Service is a database's, by its own ports.
pub fn has_database_port(service_spec: &Value) -> bool {
    pod::items(&service_spec["ports"]).iter().any(|port| DATABASE_PORTS.iter().any(|usual| port["port"] == *usual))
}

/// The part of each word that would be the host if the word were an address.
fn hosts(text: &str) -> impl Iterator<Item = &str> {
    text.split([' ', ',', ';', '(', ')', '"', '\'']).filter_map(|word| {
        let authority = word.split_once("//").map_or(word, |(_, rest)| rest).split(['/', '?']).next()?;
        authority.rsplit(['@', '=']).next()?.split(':').next()
    })
}

/// For the names `SERVICE`, `SERVICE.NAMESPACE`, `POD.SERVICE`, and those with `.svc` after them.
fn leads_to(host: &str, service: &Service) -> bool {
    let labels: Vec<_> = host.split('.').take_while(|label| *label != "svc").collect();
    let is_of_pod = service.headless && labels.len() <= 3 && labels.get(1) == Some(&service.name.as_str());
    is_of_pod || (labels.len() <= 2 && labels.first() == Some(&service.name.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        policy::Matched,
        testing::{policy, yaml},
    };

    fn service(spec: &str) -> [Service; 1] {
        [Service::from_json(&yaml(&format!("{{metadata: {{name: store}}, spec: {{selector: {{app: a}}, {spec}}}}}")))]
    }

    fn member() -> Member {
        Member::of(&yaml(
            "{metadata: {labels: {app: a}}, spec: {containers: [ports: [{name: sql, containerPort: 5432}]]}}",
        ))
    }

    #[test]
    fn a_pod_is_needed_if_it_is_awaited_or_serves_a_databases_port() {
        for (wait, ports, expected) in [
            ("job: {name: store}", "port: 80", false),
            ("service: {name: store}", "port: 80", true),
            ("httpGet: {host: store.shop.svc.cluster.local, port: 80}", "port: 80", true),
            ("dns: {name: store.example.com}", "port: 80", false),
            ("job: {name: other}", "port: 3306", true),
            ("job: {name: other}", "{port: 1, targetPort: sql}", true),
            // A loose selector, which only the port's name keeps from the app's Pods.
            ("service: {name: store}", "{port: 6379, targetPort: redis}", false),
        ] {
            let enforcing = vec![policy("p", yaml(&format!("init: {{waitFor: [{wait}]}}"))).into()];
            let matched = Matched { enforcing, auditing: Vec::new() };
            let found = member().is_needed(&matched.merged(), &service(&format!("ports: [{ports}]")));
            assert_eq!(found, expected, "{wait} {ports}");
        }
    }

    #[test]
    fn a_connection_is_certain_only_where_the_name_is_the_steps_own_address() {
        use Connection::{Certain, Possible};
        for (step, expected) in [
            ("env: [{name: DB_HOST, value: store}]", Some(Certain)),
            ("env: [{name: DATABASE_URL, value: 'postgres://u:p@store.shop:1/x?a=b'}]", Some(Certain)),
            ("env: [{name: DB_DSN, value: 'u:p@tcp(store-0.store:1)/x'}]", Some(Certain)),
            ("{command: [sh, -c, nc $A_HOST 1], env: [{name: A_HOST, value: store}]}", Some(Certain)),
            ("args: [get, 'http://store/migrate']", Some(Certain)),
            ("env: [{name: API_URL, value: 'http://store'}]", Some(Possible)),
            ("env: [{name: DB_NAME, value: store}]", Some(Possible)),
            ("command: [migrate, --host=store]", Some(Possible)),
            ("env: [{name: DATABASE_URL, value: 'postgres://store:store@other/store'}]", None),
        ] {
            assert_eq!(member().connection_from(&yaml(step), &service("clusterIP: None")), expected, "{step}");
        }
    }
}
