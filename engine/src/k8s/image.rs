//! Image references.

use serde_json::Value;

pub struct Image<'a> {
    /// Without the parts that Docker Hub implies.
    pub repository: &'a str,
    tag: Option<&'a str>,
    digest: Option<&'a str>,
}

impl<'a> Image<'a> {
    pub fn of(reference: &'a str) -> Self {
        let (name, digest) = reference.split_once('@').map_or((reference, None), |(name, digest)| (name, Some(digest)));
        // A colon before the last slash belongs to the registry's port.
        let (repository, tag) = match name.rsplit_once(':') {
            Some((repository, tag)) if !tag.contains('/') => (repository, Some(tag)),
            _ => (name, digest.is_none().then_some("latest")),
        };
        let on_hub = ["docker.io/", "index.docker.io/"].iter().find_map(|hub| repository.strip_prefix(hub));
        let repository = on_hub.unwrap_or(repository);
        Self { repository: repository.strip_prefix("library/").unwrap_or(repository), tag, digest }
    }

    /// A webhook may have added a digest to the Pod's image, and not to the template's.
    pub fn is_same(&self, other: &Self) -> bool {
        self.repository == other.repository
            && self.digest.zip(other.digest).map_or(self.tag == other.tag, |(own, other)| own == other)
    }

    /// Whether the two are the same, or variants of one version, such as `shop:1.4-web` and `shop:1.4-worker`.
    pub fn is_same_build(&self, other: &Self) -> bool {
        let version = |tag: &'_ str| -> Vec<String> {
            let words = tag.split(['-', '_']).filter(|word| word.contains(|c: char| c.is_ascii_digit()));
            words.map(str::to_owned).collect()
        };
        let are_variants =
            |(own, other): (&str, &str)| own != other && !version(own).is_empty() && version(own) == version(other);
        self.is_same(other)
            || (self.repository == other.repository && self.tag.zip(other.tag).is_some_and(are_variants))
    }
}

/// Whether a new Pod can get other code than the last one did: its image has no digest, and is always pulled.
pub fn can_move(container: &Value) -> bool {
    let image = Image::of(container["image"].as_str().unwrap_or_default());
    let is_pulled = container["imagePullPolicy"].as_str().map_or(image.tag == Some("latest"), |it| it == "Always");
    is_pulled && image.digest.is_none()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::yaml;

    #[test]
    fn images_are_the_same_however_they_are_written() {
        for (one, other, is_same, is_same_build) in [
            ("shop:1", "docker.io/library/shop:1", true, true),
            ("shop", "shop:latest", true, true),
            ("registry:5000/shop", "registry:5000/shop:latest", true, true),
            ("shop:1", "shop:1@sha256:a", true, true),
            ("shop:1@sha256:a", "shop@sha256:a", true, true),
            ("shop:1@sha256:a", "shop:1@sha256:b", false, false),
            ("shop", "shop@sha256:a", false, false),
            ("shop:1", "shop:2", false, false),
            ("shop:1", "example.com/shop:1", false, false),
            ("shop:1.4-web", "shop:worker-1.4", false, true),
            ("shop:1.4-web", "shop:1.5-web", false, false),
            ("shop:test", "shop:next", false, false),
        ] {
            let (one, other) = (Image::of(one), Image::of(other));
            assert_eq!((one.is_same(&other), one.is_same_build(&other)), (is_same, is_same_build), "{:?}", one.tag);
        }
    }

    #[test]
    fn an_image_moves_if_it_is_always_pulled_and_has_no_digest() {
        for (container, expected) in [
            ("image: shop", true),
            ("image: 'shop:latest'", true),
            ("{image: 'shop:1', imagePullPolicy: Always}", true),
            ("image: 'shop:1'", false),
            ("{image: shop, imagePullPolicy: IfNotPresent}", false),
            ("{image: 'shop:latest@sha256:a', imagePullPolicy: Always}", false),
        ] {
            assert_eq!(can_move(&yaml(container)), expected, "{container}");
        }
    }
}
