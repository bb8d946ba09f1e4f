pub async fn run(_: super::Context) {
    std::future::pending().await
}
pub async fn release_all(_: kube::Client) -> anyhow::Result<()> {
    Ok(())
}
