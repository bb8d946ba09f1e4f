//! Writes an object as YAML that kubectl reads back the same.

use anyhow::Result;
use serde_json::Value;

pub fn yaml(value: &Value) -> Result<String> {
    // Folding a long line would make it hard to read in a diff, and to grep for.
    let options = serde_saphyr::ser_options! {
        folded_wrap_chars: usize::MAX,
        min_fold_chars: usize::MAX,
        prefer_block_scalars: !needs_quotes(value),
    };
    Ok(serde_saphyr::to_string_with_options(value, options)?)
}

/// kubectl refuses a block of text that starts with a tab, and takes Unicode's line separators in one for line ends.
fn needs_quotes(value: &Value) -> bool {
    match value {
        Value::String(text) => {
            text.contains('\n')
                && (text.trim_start_matches(['\n', ' ']).starts_with('\t') || text.contains(['\u{2028}', '\u{2029}']))
        }
        Value::Array(items) => items.iter().any(needs_quotes),
        Value::Object(fields) => fields.values().any(needs_quotes),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    #[test]
    fn text_that_starts_with_a_tab_is_quoted() {
        assert_eq!(yaml(&json!({"a": "\n\tb\n"})).unwrap(), "a: \"\\n\\tb\\n\"\n");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn printed_yaml_has_no_control_characters_and_reads_back_the_same(text in prop_oneof![
            "[-+.0-9_:eExXoObB]{0,5}",
            "[yYnN~=]|yes|On|OFF|NULL|<<|---|\\.\\.\\.",
            "[a \n\t\r#:'\"\\\\|>&*!%@`{,?\u{1b}\u{7f}\u{85}\u{9b}\u{a0}\u{2028}\u{202e}\u{feff}é-]{0,6}",
            "( {0,2}[a#]{0,60}[ \t\u{1b}\u{9b}\u{202e}]?\n){1,4}",
        ]) {
            let value = json!({"a": text, "b": [text, {format!("k{text}"): text}]});
            let printed = yaml(&value).unwrap();
            prop_assert!(!printed.contains(|c: char| c.is_control() && c != '\n' && c != '\t'), "{:?}", printed);
            prop_assert_eq!(crate::input::parse(&printed), Some(value), "{}", printed);
        }
    }
}
