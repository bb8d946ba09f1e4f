//! An AdmissionReview in, an AdmissionReview out.

use std::panic::{AssertUnwindSafe, catch_unwind};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use crate::{
    admission::Decision,
    metrics::Verdict,
    mutate::{Malformed, Topic},
    names,
    pod::{self, Labels},
};

#[derive(Debug, thiserror::Error)]
#[error("the body is not an AdmissionReview: {0}")]
pub struct NotAReview(#[from] serde_json::Error);

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    uid: String,
    kind: Kind,
    operation: String,
    #[serde(default)]
    pub namespace: String,
    #[serde(default, deserialize_with = "without_managed_fields")]
    object: Value,
}

/// `managedFields` can be half of a Pod. Nothing reads it, and a patch leaves alone what neither side of its diff has.
fn without_managed_fields<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
    let mut object = Value::deserialize(deserializer)?;
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.swap_remove("managedFields");
    }
    Ok(object)
}

#[derive(Debug, Deserialize)]
struct Kind {
    kind: String,
}

impl Request {
    pub fn parse(body: &[u8]) -> Result<Self, NotAReview> {
        #[derive(Deserialize)]
        struct Review {
            request: Request,
        }
        Ok(serde_json::from_slice::<Review>(body)?.request)
    }

    /// A Pod's name is often still to be generated.
    fn pod_name(&self) -> &str {
        let metadata = &self.object["metadata"];
        metadata["name"].as_str().or(metadata["generateName"].as_str()).unwrap_or_default()
    }
}

#[derive(Debug)]
pub struct Answer {
    pub verdict: Verdict,
    pub skipped: Vec<Topic>,
    pub body: String,
}

pub fn answer(
    request: &Request,
    namespace_labels: &Labels,
    decide: impl FnOnce(&Value) -> Result<Decision, Malformed>,
) -> Answer {
    let mut response = json!({"uid": request.uid, "allowed": true});
    let (verdict, skipped) = if request.kind.kind != "Pod" || request.operation != "CREATE" {
        (Verdict::Unchanged, Vec::new())
    } else {
        // The engine shares no state that a panic could leave half changed.
        match catch_unwind(AssertUnwindSafe(|| decide(&request.object))) {
            Ok(Ok(decision)) => {
                let verdict = write_decision(&mut response, request, &decision);
                (verdict, decision.notes.iter().map(|note| note.topic).collect())
            }
            Ok(Err(malformed)) => {
                (write_fault(&mut response, request, namespace_labels, &malformed.to_string()), Vec::new())
            }
            Err(_) => (write_fault(&mut response, request, namespace_labels, "the engine panicked"), Vec::new()),
        }
    };
    tracing::debug!(namespace = request.namespace, pod = request.pod_name(), result = verdict.as_str(), "reviewed");
    let mut review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"});
    review["response"] = response;
    Answer { verdict, skipped, body: review.to_string() }
}

fn write_decision(response: &mut Value, request: &Request, decision: &Decision) -> Verdict {
    if !decision.denials.is_empty() {
        let reasons = decision.denials.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
        tracing::info!(namespace = request.namespace, pod = request.pod_name(), reasons, "denied");
        deny(response, &reasons);
        return Verdict::Denied;
    }
    warn(response, &decision.warnings(&request.object));
    let patch = decision.mutated.as_ref().map(|mutated| json_patch::diff(&request.object, mutated));
    let Some(patch) = patch.filter(|patch| !patch.is_empty()) else { return Verdict::Unchanged };
    response["patchType"] = "JSONPatch".into();
    response["patch"] = BASE64_STANDARD.encode(patch.to_string()).into();
    Verdict::Mutated
}

/// Our fault must not cost anyone a Pod, except where they have asked us to fail closed.
fn write_fault(response: &mut Value, request: &Request, namespace_labels: &Labels, fault: &str) -> Verdict {
    tracing::error!(namespace = request.namespace, pod = request.pod_name(), fault, "no policy was applied");
    let message = format!("no policy could be applied: {fault}");
    let fails_closed = namespace_labels.get(names::REQUIRED).is_some_and(|required| required == "true")
        || pod::labels(&request.object).contains_key(names::REQUIRES);
    if fails_closed {
        deny(response, &message);
    } else {
        warn(response, &[message]);
    }
    Verdict::Fault
}

fn deny(response: &mut Value, message: &str) {
    response["allowed"] = false.into();
    response["status"] = json!({"code": 403, "reason": "Forbidden", "message": one_line(message)});
}

fn warn(response: &mut Value, warnings: &[String]) {
    if !warnings.is_empty() {
        response["warnings"] =
            warnings.iter().map(|warning| format!("{}: {}", names::MANAGER, one_line(warning))).collect();
    }
}

/// Warnings travel in headers, and the API server drops one with a control character in it.
fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(operation: &str, labels: &Value) -> Request {
        let object = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app"}]}});
        let review =
            json!({"request": {"uid": "u", "kind": {"kind": "Pod"}, "operation": operation, "object": object}});
        Request::parse(review.to_string().as_bytes()).unwrap()
    }

    fn response(answer: &Answer) -> Value {
        serde_json::from_str::<Value>(&answer.body).unwrap()["response"].take()
    }

    #[test]
    fn a_panic_in_the_engine_admits_the_pod_unchanged() {
        let answer = answer(&request("CREATE", &json!({})), &Labels::new(), |_| panic!("a bug"));
        assert_eq!(answer.verdict, Verdict::Fault);
        let warning = "managed-lifecycle: no policy could be applied: the engine panicked";
        assert_eq!(response(&answer), json!({"uid": "u", "allowed": true, "warnings": [warning]}));
    }

    #[test]
    fn a_fault_refuses_the_pod_where_failing_closed_was_asked_for() {
        let required = Labels::from([(names::REQUIRED.to_owned(), "true".to_owned())]);
        for (labels, namespace) in [(json!({}), required), (json!({names::REQUIRES: "web"}), Labels::new())] {
            let answer = answer(&request("CREATE", &labels), &namespace, |_| panic!("a bug"));
            assert_eq!((answer.verdict, &response(&answer)["allowed"]), (Verdict::Fault, &json!(false)));
        }
    }

    #[test]
    fn only_creation_reaches_the_engine() {
        let answer = answer(&request("UPDATE", &json!({})), &Labels::new(), |_| panic!("not to be called"));
        assert_eq!(response(&answer), json!({"uid": "u", "allowed": true}));
    }

    #[test]
    fn a_malformed_review_is_told_what_it_lacks() {
        let error = Request::parse(br#"{"kind": "AdmissionReview"}"#).unwrap_err().to_string();
        assert!(error.starts_with("the body is not an AdmissionReview: missing field `request`"), "{error}");
        assert!(Request::parse("[".repeat(100_000).as_bytes()).is_err());
    }
}
