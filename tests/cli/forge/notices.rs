//! The webhooks hear that a change waits for its review.

use std::sync::Arc;

use super::host::Host;
use super::project::{Config, FIELD, Project};
use crate::mock::Mock;
use crate::notify::posts;

on_the_fakes!(a_review_and_then_a_promotion_are_each_asked_for_once);

fn a_review_and_then_a_promotion_are_each_asked_for_once(host: Arc<dyn Host>) {
    let webhook = Mock::new(|_| (200, "ok".into()));
    let config = Config { rest: "[[notify]]\nurl_env = 'WEBHOOK'\n", ..Config::default() };
    let mut project = Project::with(host.clone(), &config);
    project.engine.env.push(("WEBHOOK".into(), webhook.url.clone()));
    let number = project.ask(&format!("update --ring 0 {FIELD} 43.0.0"));
    project.run();
    project.run();
    host.approve("bob", number);
    project.run();
    let [review, promotion] = &posts(&webhook)[..] else { panic!("{:?}", posts(&webhook)) };
    assert!(
        review.contains("is waiting (review)") && review.contains(&format!("/{number}\n")),
        "{review}"
    );
    assert!(promotion.contains("next: ringctl promote"), "{promotion}");
}
