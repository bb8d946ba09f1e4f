//! Recognizes the program in a container, from the table in `runtimes.yaml`.

use std::sync::LazyLock;

use lifecycle_engine::pod::{self, items, shell::Script};
use serde::Deserialize;
use serde_json::Value;
use wildmatch::WildMatch;

/// Programs that run the rest of their command line, with the word that they may need first.
const LAUNCHERS: [(&str, &str); 14] = [
    ("exec", ""),
    ("tini*", ""),
    ("dumb-init", ""),
    ("catatonit", ""),
    ("env", ""),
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

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Runtime {
    pub name: String,
    programs: Vec<String>,
    argument: Option<String>,
    #[serde(default)]
    images: Vec<String>,
    #[serde(default)]
    pub pre_stop: Vec<Step>,
    pub shutdown: Option<Shutdown>,
    pub note: Option<String>,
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
    pub fn sentence(self) -> String {
        let how = match self.by {
            Evidence::Command => "recognized from its command",
            Evidence::Image => "recognized from its image",
            Evidence::Flag => "given with --runtime",
        };
        format!("The container runs {}, {how}.", self.runtime.name)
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
    // With a command, or with arguments that are not options, the image may run anything.
    let runs_default = items(&container["command"]).is_empty() && argv.first().is_none_or(|word| word.starts_with('-'));
    let image = basename(container["image"].as_str()?.split('@').next()?);
    let image = if image.contains(':') { image.to_owned() } else { format!("{image}:latest") };
    let runtime = RUNTIMES.iter().find(|runtime| runs_default && fits(&runtime.images, &image))?;
    Some(Recognized { runtime, by: Evidence::Image })
}

impl Runtime {
    fn is_run_by(&self, words: &[&str]) -> bool {
        let [program, arguments @ ..] = words else { return false };
        fits(&self.programs, basename(program)) && self.argument.as_deref().is_none_or(|word| arguments.contains(&word))
    }
}

fn fits(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new(pattern).matches(name))
}

fn basename(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn without_launchers<'a, 'b>(mut words: &'a [&'b str]) -> &'a [&'b str] {
    let mut skipped = None;
    while let [first, rest @ ..] = words {
        let launcher = LAUNCHERS.iter().find(|(pattern, _)| WildMatch::new(pattern).matches(basename(first)));
        let is_launchers_own = skipped.is_some_and(|word| *first == word || first.starts_with('-'));
        if launcher.is_none() && !is_launchers_own && !first.split_once('=').is_some_and(|(name, _)| is_name(name)) {
            break;
        }
        skipped = launcher.map(|(_, word)| *word).or(skipped);
        words = rest;
    }
    words
}

fn is_name(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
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
