//! The server of `scalesim serve`. It sends the page, and answers the page's questions, on this machine only.

mod access;
pub(crate) mod answers;
mod assets;
mod baseline;
mod question;
mod turns;

use std::io::{self, Read};
use std::net::TcpListener;

use serde_json::Value as Json;
use tiny_http::{Header, Method, Request, Response, Server};

use answers::Catalogue;
use question::Question;
use turns::Turns;

const MAX_QUESTION_BYTES: u64 = 1 << 16;

/// The page may load and ask nothing but this server, and no other page may frame it. plotly.js sets inline styles.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; connect-src 'self'; img-src data:; \
    style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// Serves until the process is stopped.
pub(crate) fn serve(listener: TcpListener, catalogue: &Catalogue) -> io::Result<()> {
    let (server, turns) = (Server::from_listener(listener, None).map_err(io::Error::other)?, Turns::default());
    // Each request has a thread, so that a new question is seen, and stops an older one, while all the cores are busy.
    std::thread::scope(|threads| {
        for request in server.incoming_requests() {
            threads.spawn(|| respond(request, catalogue, &turns));
        }
    });
    Ok(())
}

fn respond(mut request: Request, catalogue: &Catalogue, turns: &Turns) {
    let refusal = |status, text: &str| (status, "text/plain", format!("{text}\n").into_bytes());
    let path = request.url().split('?').next().unwrap_or_default().to_owned();
    let (status, content_type, body) = match (request.method(), path.as_str()) {
        _ if !access::is_from_own_page(&request) => refusal(403, "scalesim answers only its own page, on localhost"),
        (Method::Get, path) => assets::get(path).map_or(refusal(404, "no such page"), |(kind, body)| (200, kind, body)),
        (Method::Post, "/ask") => match serde_json::from_reader(request.as_reader().take(MAX_QUESTION_BYTES)) {
            Ok(question) => (200, "application/json", answer(&question, catalogue, turns).to_string().into_bytes()),
            Err(error) => refusal(400, &format!("this is not a question of the page: {error}")),
        },
        _ => refusal(405, "no such method"),
    };
    let headers = [
        ("Content-Type", &*format!("{content_type}; charset=utf-8")),
        ("Content-Security-Policy", CONTENT_POLICY),
        ("X-Content-Type-Options", "nosniff"),
        ("Cache-Control", "no-store"),
    ]
    .map(|(name, value)| Header::from_bytes(name, value));
    let response = Response::from_data(body).with_status_code(status);
    // The browser may have left.
    _ = request.respond(headers.into_iter().flatten().fold(response, Response::with_header));
}

/// An invalid setting is an answer like any other, so that the browser logs no error for it.
fn answer(question: &Question, catalogue: &Catalogue, turns: &Turns) -> Json {
    let turn = turns.begin(question.tab, question.turn);
    // This moves the work to the thread pool, which bounds how much of it goes on at once.
    match rayon::scope(|_| catalogue.answer(question, &|| turn.check_cancelled())) {
        Ok(answer) => answer,
        Err(_) if turn.is_stale() => serde_json::json!({ "stale": true }),
        Err(error) => serde_json::json!({ "error": error.to_string(), "setting": error.setting() }),
    }
}
