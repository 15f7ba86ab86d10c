//! Tests of the whole product, one module a topic.

automod::dir!("it");
