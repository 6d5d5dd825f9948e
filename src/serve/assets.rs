//! The files of the page, which are all in the binary.

use include_dir::{Dir, include_dir};

static PAGE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/serve/page");

/// The content type and the bytes of the file at a URL's path.
pub(super) fn get(path: &str) -> Option<(&'static str, Vec<u8>)> {
    let name = if path == "/" { "index.html" } else { path.strip_prefix('/')? };
    let content_type = match name.rsplit_once('.')?.1 {
        "html" => "text/html",
        "css" => "text/css",
        "js" => "text/javascript",
        _ => return None,
    };
    Some((content_type, if name == "plotly.js" { plotly_js()?.into() } else { PAGE.get_file(name)?.contents().into() }))
}

/// The crate gives plotly.js and then MathJax, each in a script element.
fn plotly_js() -> Option<String> {
    Some(plotly::Plot::offline_js_sources().split_once('>')?.1.split_once("</script>")?.0.into())
}
