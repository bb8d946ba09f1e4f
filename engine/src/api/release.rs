//! Which release a Pod belongs to: the value of a label, or an image.

use super::init::Release;
use crate::k8s::{image::Image, pod::Labels, workload::Workload};

impl Release {
    /// The workload that the Job is made from.
    pub fn source(&self) -> Workload {
        Workload::new(self.kind.as_deref().unwrap_or("Deployment"), &self.deployment)
    }

    /// The release of the source's Pod template, which has these labels and gives the step this image.
    pub fn of_source(&self, labels: &Labels, step_image: &str) -> Option<String> {
        self.label.as_ref().map_or_else(|| Some(step_image.to_owned()), |label| labels.get(label).cloned())
    }

    /// The releases that a follower needs. `known` are some of the source's, which give the image repository.
    pub fn of_follower<'a>(&self, labels: &'a Labels, images: &'a [String], known: &[&str]) -> Vec<&'a str> {
        match &self.label {
            Some(label) => labels.get(label).map(String::as_str).into_iter().collect(),
            None => from_repositories_of(known, images),
        }
    }

    pub fn are_same(&self, one: &str, other: &str) -> bool {
        if self.label.is_some() { one == other } else { Image::of(one).is_same(&Image::of(other)) }
    }

    /// Why a Pod has no release. `example` is one of the source's.
    pub fn why_none(&self, example: &str) -> String {
        match &self.label {
            Some(label) => format!("the Pod has no label {label}"),
            None => format!("the Pod has no image from the repository {}", Image::of(example).repository),
        }
    }
}

/// Those of `images` that come from the repository of one of `known`, each once.
pub fn from_repositories_of<'a>(known: &[&str], images: &'a [String]) -> Vec<&'a str> {
    let is_ours = |image: &&str| known.iter().any(|it| Image::of(it).repository == Image::of(image).repository);
    let mut own: Vec<&str> = images.iter().map(String::as_str).filter(is_ours).collect();
    own.sort_unstable();
    own.dedup();
    own
}

/// The first of a follower's images that comes from the repository of the step's image, but is another build than any
/// that the source has. A label alone does not show such a change.
pub fn other_build<'a>(step_image: &str, of_source: &[String], of_follower: &'a [String]) -> Option<&'a str> {
    let known = || of_source.iter().map(String::as_str).chain([step_image]).map(Image::of);
    let own = from_repositories_of(&[step_image], of_follower);
    own.into_iter().find(|own| !known().any(|known| known.is_same_build(&Image::of(own))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_follower_needs_each_of_its_images_from_the_repository() {
        let images =
            ["redis:7", "r:5000/shop:2", "r:5000/shop-tools:2", "r:5000/shop:1", "r:5000/shop:2"].map(String::from);
        let needs = Release::default().of_follower(&Labels::new(), &images, &["r:5000/shop:0"]).join(" ");
        assert_eq!(needs, "r:5000/shop:1 r:5000/shop:2");
    }
}
