//! The patterns of `--exclude`.

use std::{
    path::{Component, Path},
    str::FromStr,
};

use wildmatch::WildMatch;

/// Matches the end of a path. `*` and `?` stay within one name, and `**` stands for any number of folders.
#[derive(Clone, Debug)]
pub struct Pattern(Vec<Segment>);

#[derive(Clone, Debug)]
enum Segment {
    Name(WildMatch),
    AnyFolders,
}

impl FromStr for Pattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let segment =
            |name: String| if name == "**" { Segment::AnyFolders } else { Segment::Name(WildMatch::new(&name)) };
        let segments: Vec<_> = names(Path::new(text)).map(segment).collect();
        if segments.is_empty() {
            Err("use a name or a pattern, such as vendor or '*.test.yaml'")
        } else {
            Ok(Self(segments))
        }
    }
}

impl Pattern {
    pub fn matches(&self, path: &Path) -> bool {
        let names: Vec<String> = names(path).collect();
        // The places in the path at which the next segment can begin.
        let mut starts: Vec<usize> = (0..names.len()).collect();
        for segment in &self.0 {
            starts = match segment {
                Segment::AnyFolders => starts.first().map(|first| (*first..=names.len()).collect()).unwrap_or_default(),
                Segment::Name(pattern) => {
                    let fits = |at: &usize| names.get(*at).is_some_and(|name| pattern.matches(name));
                    starts.into_iter().filter(fits).map(|at| at + 1).collect()
                }
            };
        }
        starts.contains(&names.len())
    }
}

fn names(path: &Path) -> impl Iterator<Item = String> {
    let names = path.components().filter(|component| matches!(component, Component::Normal(_)));
    names.map(|name| name.as_os_str().to_string_lossy().into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_the_end_of_a_path() {
        for (pattern, path, expected) in [
            ("vendor", "./repo/vendor", true),
            ("./vendor/", "repo/vendor", true),
            ("vendor", "repo/vendors", false),
            ("repo", "repo/web.yaml", false),
            ("*.test.yaml", "repo/a/web.test.yaml", true),
            ("overlays/*/patch.yaml", "overlays/prod/patch.yaml", true),
            ("overlays/*/patch.yaml", "overlays/prod/eu/patch.yaml", false),
            ("overlays/**/patch.yaml", "overlays/prod/eu/patch.yaml", true),
            ("**/overlays/**/patch.yaml", "overlays/patch.yaml", true),
            ("old/**", "repo/old", true),
        ] {
            assert_eq!(pattern.parse::<Pattern>().unwrap().matches(Path::new(path)), expected, "{pattern} {path}");
        }
    }
}
