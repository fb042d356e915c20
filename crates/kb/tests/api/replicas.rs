//! Two services on one Postgres database.

use crate::rig::Rig;
use llmgw_store::testing::Scratch;

#[tokio::test(flavor = "multi_thread")]
async fn a_write_or_a_revocation_through_one_holds_on_the_other_from_the_next_request() {
    let mut rig = Rig::on(Scratch::postgres()).await;
    let other = rig.replica().await.with_key_of(&rig.acme);
    for turn in 0..10 {
        let (writer, reader) = if turn % 2 == 0 { (&rig.acme, &other) } else { (&other, &rig.acme) };
        writer.put("note", &format!("Edition {}", turn + 100)).await.ok();
        let found = reader.ask("edition").await.ok();
        let texts: Vec<_> = found["hits"].as_array().unwrap().iter().map(|hit| &hit["text"]).collect();
        assert_eq!(texts, [&format!("Edition {}", turn + 100)]);
    }
    rig.admin.revoke(&rig.acme).await;
    assert_eq!(other.ask("edition").await.status, 401);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_index_that_has_been_quiet_is_not_trusted_without_the_store() {
    let mut rig = Rig::on(Scratch::postgres()).await;
    let other = rig.replica().await;
    let readers = [other.with_key_of(&rig.acme), other.with_key_of(&rig.globex)];
    for (writer, reader) in [&rig.acme, &rig.globex].into_iter().zip(&readers) {
        writer.put("old", "Apples").await.ok();
        assert_eq!(reader.finds("apples").await, ["old"]);
    }
    // Long enough that the reader searches first and asks the store afterwards.
    tokio::time::sleep(std::time::Duration::from_millis(2100)).await;
    assert_eq!(readers[0].finds("apples").await, ["old"]);
    rig.acme.put("new", "Apples and pears").await.ok();
    assert_eq!(readers[0].finds("apples").await, ["old", "new"]);
    rig.globex.put("new", "Pears").await.ok();
    assert_eq!(readers[1].finds("pears").await, ["new"]);
}
