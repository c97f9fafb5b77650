use std::sync::Arc;

use tiny_http::{Header, Response, Server};

use super::*;

type Canned = (u16, &'static [(&'static str, &'static str)], &'static str);

/// A loopback server that gives its answers in order, repeating the last, and notes each request.
struct Script {
    url: Url,
    seen: Arc<Mutex<Vec<String>>>,
}

impl Script {
    fn new(answers: &[Canned]) -> Self {
        let server = Server::http("127.0.0.1:0").unwrap();
        let url =
            format!("http://{}/hook/s3cret?per_page=2", server.server_addr()).parse().unwrap();
        let seen = Arc::new(Mutex::new(Vec::new()));
        let (answers, log) = (answers.to_vec(), seen.clone());
        std::thread::spawn(move || {
            for (count, request) in server.incoming_requests().enumerate() {
                let headers: Vec<_> = request.headers().iter().map(Header::to_string).collect();
                locked(&log).push(format!("{} {}", request.url(), headers.join(" ")));
                let (status, headers, body) = answers[count.min(answers.len() - 1)];
                let mut response = Response::from_string(body).with_status_code(status);
                for (name, value) in headers {
                    response.add_header(Header::from_bytes(*name, *value).unwrap());
                }
                request.respond(response).unwrap();
            }
        });
        Self { url, seen }
    }

    fn client(&self) -> Client {
        Client::new(&self.url).unwrap().bearer(Some(Secret::new("t0ken\n"))).retries(2)
    }

    fn call(&self, method: Method) -> Result<Reply> {
        let client = self.client();
        client.send(client.request(method, self.url.clone()))
    }

    fn seen(&self) -> Vec<String> {
        locked(&self.seen).clone()
    }
}

#[test]
fn a_read_is_retried_a_bounded_number_of_times_and_a_post_is_not() {
    for (method, tries) in [(Method::GET, 3), (Method::POST, 1)] {
        let server = Script::new(&[(502, &[], "bad gateway")]);
        assert_eq!(server.call(method).unwrap().status, 502);
        assert_eq!(server.seen().len(), tries);
    }
}

#[test]
fn a_throttled_post_is_sent_again_but_a_forbidden_one_is_not() {
    for status in [429, 403] {
        let server = Script::new(&[(status, &[("Retry-After", "0")], "slow down"), (201, &[], "")]);
        assert_eq!(server.call(Method::POST).unwrap().status, 201);
    }
    let server = Script::new(&[(403, &[], "no"), (201, &[], "")]);
    assert_eq!(server.call(Method::POST).unwrap().status, 403);
}

#[test]
fn a_server_that_asks_for_a_long_rest_gets_no_further_request() {
    let answers: [Canned; 4] = [
        (429, &[("Retry-After", "3600")], ""),
        (429, &[("Retry-After", "Fri, 01 Jan 2100 00:00:00 GMT")], ""),
        (403, &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "4102444800")], ""),
        (403, &[], "You have exceeded a secondary rate limit"),
    ];
    for answer in answers {
        let server = Script::new(&[answer]);
        let client = server.client();
        for _ in 0..2 {
            let error = client.get(server.url.clone()).err().unwrap();
            assert!(error.message.contains("rate limiting"), "{error}");
        }
        assert_eq!(server.seen().len(), 1);
    }
}

#[test]
fn paging_goes_past_a_short_page_and_stays_on_the_origin() {
    let server = Script::new(&[
        (200, &[("Link", "<http://127.0.0.1:1/x?page=2>; rel=\"next\"")], "[1]"),
        (200, &[("X-Total-Count", "3")], "[2]"),
        (200, &[("X-Total-Count", "3")], "[3]"),
    ]);
    assert_eq!(server.client().pages::<u8>(server.url.clone(), Reply::json), Ok(vec![1, 2, 3]));
    assert!(server.seen()[2].starts_with("/hook/s3cret?per_page=2&page=3 "));
}

#[test]
fn a_redirect_is_followed_only_for_a_read_on_the_same_origin() {
    let moved: [Canned; 2] = [(301, &[("Location", "/new")], ""), (200, &[], "")];
    assert_eq!(Script::new(&moved).call(Method::GET).unwrap().status, 200);
    assert_eq!(Script::new(&moved).call(Method::PUT).unwrap().status, 301);

    let other = Script::new(&[(200, &[], "")]);
    let location = Vec::leak(vec![("Location", &*other.url.to_string().leak())]);
    assert_eq!(Script::new(&[(307, location, "")]).call(Method::GET).unwrap().status, 307);
    assert!(other.seen().is_empty());
}

#[test]
fn the_token_goes_to_its_own_origin_only() {
    let home = Script::new(&[(200, &[], "")]);
    let other = Script::new(&[(200, &[], "")]);
    home.client().get(home.url.clone()).unwrap();
    home.client().get(other.url.clone()).unwrap();
    assert!(home.seen()[0].contains("Bearer t0ken"));
    assert!(!other.seen()[0].contains("t0ken"));
}

#[test]
fn an_unchanged_answer_comes_from_the_cache_unless_it_is_a_full_page() {
    let server = Script::new(&[(200, &[("ETag", "\"a\"")], "[1]"), (304, &[], "")]);
    let client = server.client();
    client.get(server.url.clone()).unwrap();
    assert_eq!(client.get(server.url.clone()).unwrap().text(), "[1]");

    let server = Script::new(&[(200, &[("ETag", "\"a\"")], "[1, 2]")]);
    let client = server.client();
    client.get(server.url.clone()).unwrap();
    client.get(server.url.clone()).unwrap();
    assert!(!server.seen()[1].contains("if-none-match"));
}

#[test]
fn errors_hold_neither_the_token_nor_the_path() {
    let server = Script::new(&[(401, &[], r#"{"message": "bad token\nt0ken"}"#)]);
    let error = server.call(Method::GET).unwrap().error();
    assert!(error.message.ends_with("answered 401 Unauthorized: bad token ********"), "{error}");

    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let url: Url = format!("http://me:pw@{address}/hook/s3cret").parse().unwrap();
    let client = Client::new(&url).unwrap().timeout(Duration::from_millis(50)).retries(0);
    let error = client.get(url).err().unwrap();
    assert_eq!(error.message, format!("http://{address} did not answer in time"));
}
