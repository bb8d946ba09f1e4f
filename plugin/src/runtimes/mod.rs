//! Recognizes the program in a container, from the table in `runtimes.yaml`.

use std::sync::LazyLock;

use lifecycle_engine::{
    k8s::pod::{
        self, items,
        shell::{self, Script, basename},
    },
    rules,
};
use serde::Deserialize;
use serde_json::Value;
use wildmatch::WildMatch;

/// More programs that run the rest of their command line, with the word that they may need first.
const LAUNCHERS: [(&str, &str); 10] = [
    ("exec", ""),
    ("*entrypoint*", ""),
    ("python*", ""),
    ("ddtrace-run", ""),
    ("opentelemetry-instrument", ""),
    ("newrelic-admin", "run-program"),
    ("poetry", "run"),
    ("pipenv", "run"),
    ("pdm", "run"),
    ("uv", "run"),
];

/// Programs and images that are none of the runtimes, whatever `--runtime` says.
const OTHERS: [&str; 14] = [
    "java",
    "dotnet",
    "ruby",
    "bundle",
    "puma",
    "uvicorn",
    "uwsgi",
    "httpd",
    "envoy",
    "caddy",
    "memcached",
    "mongo*",
    "sleep",
    "*exporter",
];

struct Database {
    /// The check that speaks its protocol.
    check: &'static str,
    port: u16,
    /// Of its programs and images.
    names: &'static [&'static str],
}

const DATABASES: [Database; 3] = [
    Database { check: "mysql", port: 3306, names: &["mysql", "mysqld", "mysql-server", "mariadb", "mariadbd"] },
    Database { check: "postgres", port: 5432, names: &["postgres", "postgresql", "postgis"] },
    Database { check: "redis", port: 6379, names: &["redis", "redis-server", "valkey", "valkey-server"] },
];

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[expect(clippy::struct_excessive_bools, reason = "each is a column of the table")]
pub struct Runtime {
    pub name: String,
    programs: Vec<String>,
    argument: Option<String>,
    #[serde(default)]
    images: Vec<String>,
    #[serde(default)]
    pub keeps_connections: bool,
    #[serde(default)]
    pub pre_stop: Vec<Step>,
    pub shutdown: Option<Shutdown>,
    pub note: Option<String>,
    #[serde(default)]
    pub serves_requests: bool,
    #[serde(default)]
    pub may_be_worker: bool,
    #[serde(default)]
    pub may_ignore_sigterm: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub why: String,
    pub step: Value,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shutdown {
    pub why: String,
    pub seconds: u32,
}

#[expect(clippy::expect_used, reason = "the table is part of the program, and every test of suggest reads it")]
pub static RUNTIMES: LazyLock<Vec<Runtime>> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("runtimes.yaml")).expect("runtimes.yaml is valid"));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    Command,
    Image,
    Flag,
}

#[derive(Clone, Copy, Debug)]
pub struct Recognized {
    pub runtime: &'static Runtime,
    pub by: Evidence,
}

impl Recognized {
    /// A reason, after a line that says what the container runs.
    pub fn introduce(self, why: &str) -> String {
        let how = match self.by {
            Evidence::Command => "recognized from its command",
            Evidence::Image => "recognized from its image",
            Evidence::Flag => "given with --runtime",
        };
        format!("The container runs {}, {how}.\n{why}", self.runtime.name)
    }
}

pub fn named(name: &str) -> Option<&'static Runtime> {
    RUNTIMES.iter().find(|runtime| runtime.name == name)
}

/// Calls `read` with the program that the container keeps running, and its arguments.
fn with_command<T>(argv: &[&str], read: impl FnOnce(&[&str]) -> T) -> T {
    // Only the last command of a script keeps running.
    let script = Script::new(without_launchers(argv));
    let words: Vec<&str> = script.commands.last().into_iter().flat_map(|it| &it.words).map(String::as_str).collect();
    read(without_launchers(&words))
}

pub fn runs(container: &Value, program: &str) -> bool {
    with_command(&pod::argv(container), |words| words.first().is_some_and(|first| basename(first) == program))
}

pub fn recognize(container: &Value) -> Option<Recognized> {
    let argv = pod::argv(container);
    if let Some(runtime) = with_command(&argv, |words| RUNTIMES.iter().find(|runtime| runtime.is_run_by(words))) {
        return Some(Recognized { runtime, by: Evidence::Command });
    }
    let image = image_that_runs(container)?;
    let runtime = RUNTIMES.iter().find(|runtime| fits(&runtime.images, &image))?;
    Some(Recognized { runtime, by: Evidence::Image })
}

/// NAME:TAG. With a command, or with arguments that are not options, an image may run anything.
fn image_that_runs(container: &Value) -> Option<String> {
    let runs_default = items(&container["command"]).is_empty()
        && pod::argv(container).first().is_none_or(|word| word.starts_with('-'));
    let image = basename(container["image"].as_str().filter(|_| runs_default)?.split('@').next()?);
    Some(if image.contains(':') { image.to_owned() } else { format!("{image}:latest") })
}

/// The name of the container's program, or of its image if that chooses the program.
fn program(container: &Value) -> Option<String> {
    let image = image_that_runs(container).and_then(|image| Some(image.split_once(':')?.0.to_owned()));
    image.or_else(|| with_command(&pod::argv(container), |words| words.first().map(|it| basename(it).to_owned())))
}

fn database(container: &Value) -> Option<&'static Database> {
    let program = program(container)?;
    DATABASES.iter().find(|database| database.names.contains(&program.as_str()))
}

pub fn is_database(container: &Value) -> bool {
    database(container).is_some()
}

/// The check for the container's database, if this is its usual port. On another port it may speak another protocol.
pub fn database_check(container: &Value, port: u16) -> Option<&'static str> {
    database(container).filter(|database| database.port == port).map(|database| database.check)
}

/// Whether neither its command nor its image shows what it runs.
pub fn is_unknown(container: &Value) -> bool {
    let is_other = |program: String| {
        // Such as Celery's scheduler.
        RUNTIMES.iter().any(|runtime| fits(&runtime.programs, &program))
            || OTHERS.iter().any(|pattern| WildMatch::new(pattern).matches(&program))
    };
    recognize(container).is_none()
        && !is_database(container)
        && !rules::is_endless_proxy(container)
        && !program(container).is_some_and(is_other)
}

impl Runtime {
    pub fn is_server(&self) -> bool {
        !self.pre_stop.is_empty()
    }

    fn is_run_by(&self, words: &[&str]) -> bool {
        let [program, arguments @ ..] = words else { return false };
        fits(&self.programs, basename(program)) && self.argument.as_deref().is_none_or(|word| arguments.contains(&word))
    }
}

fn fits(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new(pattern).matches(name))
}

pub fn without_launchers<'a, 'b>(mut words: &'a [&'b str]) -> &'a [&'b str] {
    let mut skipped = None;
    loop {
        words = shell::unwrap(words).words;
        let [first, rest @ ..] = words else { return words };
        let launcher = LAUNCHERS.iter().find(|(pattern, _)| WildMatch::new(pattern).matches(basename(first)));
        if launcher.is_none() && !skipped.is_some_and(|word| *first == word || first.starts_with('-')) {
            return words;
        }
        skipped = launcher.map(|(_, word)| *word).or(skipped);
        words = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runtime_is_recognized_only_where_it_is_the_program() {
        for (container, expected) in [
            ("image: nginx", Some("nginx")),
            ("image: 'registry:5000/library/nginx:1.27@sha256:0a'", Some("nginx")),
            ("image: php:8.3-fpm-alpine", Some("php-fpm")),
            ("{image: haproxy:3, args: [-f, /etc/haproxy.cfg]}", Some("haproxy")),
            ("{image: shop, args: [gunicorn, shop.wsgi]}", Some("gunicorn")),
            ("{image: shop, command: [tini, --, python3.12, -m, gunicorn, a]}", Some("gunicorn")),
            (
                "{image: shop, command: [dumb-init, sh, -c, './migrate && A=1 exec /venv/bin/gunicorn a']}",
                Some("gunicorn"),
            ),
            ("{image: shop, command: [/entrypoint.sh, poetry, run, celery, -A, shop, worker]}", Some("celery")),
            ("{image: shop, command: [/usr/sbin/php-fpm8.2, -F]}", Some("php-fpm")),
            ("{image: nginx, command: [node, server.js]}", Some("node")),
            ("{image: shop, command: [npm, start]}", Some("node")),
            ("{image: shop, command: [celery, -A, shop, beat]}", None),
            ("{image: nginx, command: [sleep, '9']}", None),
            ("{image: nginx, args: [sleep, '9']}", None),
            ("image: ingress-nginx/controller:v1", None),
            ("image: nginx/nginx-prometheus-exporter", None),
            ("image: calico/node:v3", None),
            ("image: php:8.3-apache", None),
            ("{image: csi, command: [/driver, --mode, node]}", None),
            ("{image: sync, command: [watch, /etc/nginx]}", None),
            ("{image: shop, command: [sh, -c, 'node build.js; ./serve']}", None),
        ] {
            let found = recognize(&crate::input::parse(container).unwrap());
            assert_eq!(found.map(|it| it.runtime.name.as_str()), expected, "{container}");
        }
    }
}
