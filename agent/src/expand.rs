//! `$(VAR)` from the container's environment.

use std::env;

pub fn text(text: &str) -> String {
    // `env::var` may panic on a name that no variable can have.
    with(text, |name| if name.is_empty() || name.contains(['=', '\0']) { None } else { env::var(name).ok() })
}

/// As in a container's `command`, an unknown reference stays and `$$(VAR)` gives `$(VAR)`. Unlike there, dollars
/// that no bracket follows are left alone, so that a shell's `$$` means what it does in a native hook.
fn with(text: &str, lookup: impl Fn(&str) -> Option<String>) -> String {
    let mut expanded = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("$(") {
        let plain = before.trim_end_matches('$');
        let dollars = before.len() - plain.len() + 1;
        expanded.push_str(plain);
        expanded.push_str(&"$".repeat(dollars / 2));
        rest = after;
        if dollars.is_multiple_of(2) {
            expanded.push('(');
        } else if let Some((name, after)) = after.split_once(')') {
            expanded.push_str(&lookup(name).unwrap_or_else(|| format!("$({name})")));
            rest = after;
        } else {
            expanded.push_str("$(");
        }
    }
    expanded + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expands_references_and_nothing_else() {
        let lookup = |name: &str| match name {
            "A" => Some("one".to_owned()),
            "EMPTY" => Some(String::new()),
            "NESTED" => Some("$(A)".to_owned()),
            _ => None,
        };
        for (text, expected) in [
            ("$(A)", "one"),
            ("é$(A)-$(A)é", "éone-oneé"),
            ("[$(EMPTY)]", "[]"),
            ("$(NESTED)", "$(A)"),
            ("$(UNSET) $(date +%s) $((1 + 2)) $()", "$(UNSET) $(date +%s) $((1 + 2)) $()"),
            ("$$(A)", "$(A)"),
            ("$$$(A)", "$one"),
            ("$$$$(A)", "$$(A)"),
            ("kill $$; echo $A ${A} $", "kill $$; echo $A ${A} $"),
            ("$(A", "$(A"),
            ("'a'\n\"b\"\\", "'a'\n\"b\"\\"),
        ] {
            assert_eq!(with(text, lookup), expected, "{text}");
        }
    }
}
