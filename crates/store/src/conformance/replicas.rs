//! Several replicas on one Postgres database.

use super::*;

async fn two(scratch: &Scratch) -> (Driver, Driver) {
    tokio::join!(Driver::open(scratch), Driver::open(scratch))
}

#[tokio::test]
async fn a_write_or_a_revocation_through_one_holds_on_the_other_at_once() {
    let scratch = Scratch::postgres();
    let (one, other) = two(&scratch).await;
    let (docs, mut follower) = (one.create("docs").await, Follower::default());
    for turn in 0..5 {
        let (text, mut id) = (turn.to_string(), String::new());
        one.put(&docs, "a", &text).await;
        assert_eq!(other.head(&docs).await, one.head(&docs).await);
        follower.catch_up(&other, &docs).await;
        assert_eq!(follower.texts(), texts([("a", &text)]));

        let holder = Holder::Scope("acme".into());
        let created = one.edit(false, |it| id = it.create_key(holder, false, text).unwrap().0.id);
        assert_eq!(created.await, Written::Done);
        assert_eq!(other.edit(false, |it| it.revoke_key(&id).unwrap()).await, Written::Done);
        assert!(one.catalog().await.unwrap().find_key(&id).is_err());
    }
    assert!(one.delete(&docs, "a").await);
    assert!(other.passages(&[&docs.id], &follower.ids()).await.unwrap().is_none());
}

#[tokio::test]
async fn of_two_edits_of_the_same_catalog_one_is_stale() {
    let scratch = Scratch::postgres();
    let (one, other) = two(&scratch).await;
    let (ours, theirs) = (one.catalog().await.unwrap(), other.catalog().await.unwrap());
    let add = async |store: &Driver, before: Arc<Catalog>, scope: &str| {
        let mut after = Catalog::clone(&before);
        after.add_scope(scope).unwrap();
        store.replace_catalog(before, after, false).await.unwrap()
    };
    let (first, second) = tokio::join!(add(&one, ours, "acme"), add(&other, theirs, "globex"));
    assert_ne!(first, second);
    for store in [one, other] {
        let scopes = store.catalog().await.unwrap().scopes.to_vec();
        assert_eq!((scopes.len(), scopes[0].path == "acme"), (1, first == Written::Done));
    }
}

#[tokio::test]
async fn a_slow_edit_ends_while_another_replica_keeps_editing() {
    let scratch = Scratch::postgres();
    let (slow, quick) = two(&scratch).await;
    let (made, mut watched) = tokio::sync::watch::channel(0);
    let flood = async {
        for number in 1.. {
            let _ = quick.edit(false, |it| it.add_scope(&format!("quick{number}")).unwrap()).await;
            made.send_replace(number);
        }
    };
    let apply = async {
        for _ in 0..10 {
            let before = slow.catalog().await.unwrap();
            let mut after = Catalog::clone(&before);
            after.add_scope("slow").unwrap();
            // As slow as two edits of the other's, unless the other is made to wait.
            let seen = *watched.borrow();
            let outrun = watched.wait_for(|&number| number > seen + 1);
            drop(tokio::time::timeout(std::time::Duration::from_secs(1), outrun).await);
            if slow.replace_catalog(before, after, false).await.unwrap() == Written::Done {
                return true;
            }
        }
        false
    };
    assert!(tokio::select! { () = flood => false, is_done = apply => is_done });
    assert_eq!(scratch.count("lease WHERE job = 'edits' AND expires > now()"), 0);
}

#[tokio::test]
async fn requests_that_wait_together_load_a_changed_catalog_once() {
    let scratch = Scratch::postgres();
    let (one, other) = two(&scratch).await;
    one.create("docs").await;
    let (a, b, c) = tokio::join!(other.catalog(), other.catalog(), other.catalog());
    let [a, b, c] = [a, b, c].map(Result::unwrap);
    assert!(a.scope("acme").is_ok() && Arc::ptr_eq(&a, &b) && Arc::ptr_eq(&a, &c));
}

#[tokio::test]
async fn one_replica_leads_until_its_lease_runs_out() {
    let scratch = Scratch::postgres();
    let (one, other) = two(&scratch).await;
    // The test moves the lease's end itself, so that it does not depend on the clock.
    for (leader, follower) in [(&one, &other), (&other, &one)] {
        assert!(leader.leads().await.unwrap());
        scratch.execute("UPDATE @lease SET expires = expires + interval '1 hour'");
        assert!(!follower.leads().await.unwrap());
        assert!(leader.leads().await.unwrap());
        assert_eq!(scratch.count("lease WHERE job = 'moves' AND expires < now() + interval '1 minute'"), 1);
        scratch.execute("UPDATE @lease SET expires = expires - interval '1 minute'");
    }
}

#[tokio::test]
async fn a_schema_from_a_later_release_is_refused() {
    let scratch = Scratch::postgres();
    scratch.open().await;
    scratch.execute("INSERT INTO @migrations VALUES (99)");
    let opened = Postgres::open(Server::parse(&scratch.url().unwrap()).unwrap(), None, 1).await;
    assert!(matches!(opened, Err(Error::NewerSchema { found: 99, .. })));
}
