//! Another mutating webhook that adds a sidecar, called before ours or after it.

use e2e::{Creations, NGINX, Namespace, items, pod, try_kubectl, until};
use serde_json::{Value, json};

use crate::support::*;

/// nginx ends TLS for the fixture beside it.
const CONFIG: &str = "daemon off; pid /tmp/pid; events {}
    http {
        access_log off;
        server {
            listen 8443 ssl; ssl_certificate /config/crt; ssl_certificate_key /config/key;
            location / { proxy_pass http://127.0.0.1:8080; }
        }
    }";

/// The API server calls webhooks in the order of their configurations' names.
struct Injector(String);

impl Injector {
    fn serve(home: &Namespace) -> Identity {
        let identity = Identity::of_service("injector", &home.name);
        let mut server = pod::fixture("injector", "injector", "quiet then serve");
        server["spec"]["volumes"] = json!([{"name": "config", "secret": {"secretName": "injector"}}]);
        server["spec"]["containers"].as_array_mut().unwrap().push(json!({
            "name": "tls",
            "image": NGINX,
            "command": ["/usr/sbin/nginx", "-e", "stderr", "-c", "/config/nginx.conf"],
            "volumeMounts": [{"name": "config", "mountPath": "/config"}],
        }));
        let files = json!({"nginx.conf": CONFIG, "crt": identity.certificate, "key": identity.key});
        let service = json!({"selector": {"app": "injector"}, "ports": [{"port": 443, "targetPort": 8443}]});
        home.apply_all([
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "injector"}, "stringData": files}),
            json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "injector"}, "spec": service}),
            server,
        ]);
        identity
    }

    fn register(prefix: &str, home: &Namespace, identity: &Identity, target: &Namespace) -> Self {
        let name = format!("{prefix}-{}", target.name);
        let service = json!({"namespace": home.name, "name": "injector", "path": "/inject"});
        home.apply(json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": name},
            "webhooks": [{
                "name": "injector.example.com",
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": target.name}},
                "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
                "clientConfig": {"service": service, "caBundle": base64(&identity.certificate)},
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
            }],
        }));
        let injector = Self(name);
        let is_injected = |pod: Value| items(&pod["spec"]["containers"]).len() == 2;
        until("the injector to answer", || target.dry_run(pod::fixture("a", "a", "serve")).is_ok_and(is_injected));
        injector
    }
}

impl Drop for Injector {
    fn drop(&mut self) {
        let _ = try_kubectl(&["delete", "mutatingwebhookconfiguration", &self.0]);
    }
}

#[test]
fn an_injected_sidecar_gets_the_same_hooks_before_and_after_us() {
    let home = Namespace::new("injector");
    let identity = Injector::serve(&home);
    let mut policy = policy(1);
    policy["spec"]["containers"][0]["preStop"]["steps"]
        .as_array_mut()
        .unwrap()
        .push(json!({"drain": {}, "timeoutSeconds": 10}));

    let [before, after] = ["a", "z"].map(|prefix| {
        let ns = Namespace::new("injected");
        ns.apply(&policy);
        let _injector = Injector::register(prefix, &home, &identity, &ns);
        let creations = Creations::start(&ns);
        ns.apply(pod::fixture("a", "a", "serve"));
        let pod = ns.await_ready("a");
        creations.stop().assert_none_refused_or_missed();

        assert_eq!(pod::init_names(&pod), ["lifecycle-agent"]);
        assert_eq!(pod["spec"]["terminationGracePeriodSeconds"], 30 + 1 + 10);
        let hook = |container: &Value| (container["name"].clone(), container["lifecycle"]["preStop"]["exec"].clone());
        let hooks: Vec<_> = items(&pod["spec"]["containers"]).iter().map(hook).collect();
        assert!(hooks.len() == 2 && hooks.iter().all(|(_, hook)| hook.is_object()), "{hooks:?}");
        hooks
    });
    assert_eq!(before, after);
}
