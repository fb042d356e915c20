//! The HTTP API in this process, on each store. Only the embeddings server is scripted.

/// Makes a test of each function for each store.
macro_rules! on_both_stores {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[tokio::test(flavor = "multi_thread")]
            async fn sqlite() {
                super::$test(crate::rig::Rig::on(llmgw_store::testing::Scratch::sqlite()).await).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn postgres() {
                super::$test(crate::rig::Rig::on(llmgw_store::testing::Scratch::postgres()).await).await;
            }
        }
    )+};
}

mod access;
mod documents;
mod embedder;
mod hidden;
mod load;
mod replicas;
mod rig;
