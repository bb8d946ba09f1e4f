//! The samples and the commands in the manual.

use std::fs;

use serde_json::json;

use super::*;

/// Each fenced block of this language, with its page.
fn blocks(language: &str) -> Vec<(String, String)> {
    let pages = fs::read_dir(repository_root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.chain([repository_root().join("README.md")]).filter(|page| page.extension().unwrap() == "md");
    let mut blocks = Vec::new();
    for page in pages {
        let text = fs::read_to_string(&page).unwrap();
        let own =
            text.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
        blocks.extend(own.map(|block| (page.file_stem().unwrap().to_string_lossy().to_lowercase(), block.to_owned())));
    }
    assert!(blocks.len() > 10, "{blocks:?}");
    blocks
}

#[test]
fn each_policy_is_valid() {
    // A block that starts with a file's name is for another tool.
    let names_a_file =
        |block: &str| block.lines().next().is_some_and(|line| line.starts_with("# ") && line.contains("ml"));
    let blocks = blocks("yaml").into_iter().filter(|(_, block)| !names_a_file(block));
    let documents = blocks.enumerate().flat_map(|(at, (page, block))| {
        let documents: Vec<Value> = serde_saphyr::from_multiple(&block).unwrap_or_else(|error| panic!("{page}: {error}"));
        documents.into_iter().map(move |mut document| {
            if document["kind"].is_null() {
                document.as_object_mut().unwrap().entry("selector").or_insert(json!({}));
                document = json!({"apiVersion": "managed-lifecycle.dev/v1alpha1", "kind": "ClusterManagedLifecycle", "spec": document});
            }
            document["metadata"]["name"] = format!("{page}-{at}").into();
            document.to_string()
        })
    });
    let input = documents.collect::<Vec<_>>().join("\n");
    let ran = run("lint -f - --fail-on never", &input);
    assert_eq!(ran.code, 0, "{}\n{input}", ran.stderr);
}

#[test]
fn each_command_of_the_plugin_is_understood() {
    for (page, block) in blocks("sh") {
        let block = block.replace("\\\n", " ");
        for command in block.lines().flat_map(|line| line.split("kubectl lifecycle ").skip(1)) {
            let words = shlex::split(command).unwrap_or_else(|| panic!("{page}: {command}"));
            let words = words.iter().map(String::as_str).take_while(|word| !["|", ">", "&&", "||"].contains(word));
            // It has no cluster, and stops at the first file. A wrong option stops it sooner, and shows the usage.
            let mut command = super::command(&words.collect::<Vec<_>>());
            let empty = tempfile::tempdir().unwrap();
            command.current_dir(&empty);
            let ran = finish(command, b"");
            assert!(!ran.stderr.contains("try '--help'"), "{page}: {}", ran.stderr);
        }
    }
}
