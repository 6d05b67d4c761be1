//! Finds the scripts, stylesheets and module preloads that a browser would fetch from a page's own origin.

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};
use url::{Position, Url};

use crate::model::asset::{Asset, Links, Omission, Role};
use crate::model::headers::Headers;
use crate::model::limits;
use crate::probe::decoding::{DecodeError, decode_start};

/// For an address, a base or an `integrity`. A longer one is skipped.
const LONGEST_ATTRIBUTE: usize = 2048;
const SCRIPT_TYPES: [&str; 6] = [
    "",
    "text/javascript",
    "application/javascript",
    "application/x-javascript",
    "text/ecmascript",
    "application/ecmascript",
];

/// `is_whole` is false if `body` is only the start of the page.
pub fn of_reply(page: &Url, headers: &Headers, body: &[u8], is_whole: bool) -> Links {
    let (html, error) = decode_start(headers, body, limits::PAGE_BYTES);
    let omission = match error {
        Some(DecodeError::UnknownCoding) => Some(Omission::UnknownCoding),
        Some(DecodeError::TooLarge) => Some(Omission::TooLong),
        _ => (!is_whole).then_some(Omission::TooLong),
    };
    let links = of_html(page, &html);
    Links { omission: links.omission.or(omission), ..links }
}

/// The path and query of `url`, if it has the page's scheme, host and port, and no credentials of its own.
pub fn own_address<'a>(page: &Url, url: &'a Url) -> Option<&'a str> {
    let is_own = url[..Position::BeforePath] == page[..Position::BeforePath];
    Some(&url[Position::BeforePath..Position::AfterQuery])
        .filter(|own| is_own && own.len() <= LONGEST_ATTRIBUTE)
}

fn of_html(page: &Url, html: &[u8]) -> Links {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let (mut links, mut base, mut has_base) = (Links::default(), Some(page.clone()), false);
    let mut inert_depth = 0_usize;
    for token in Tokenizer::new_with_emitter(html, emitter).flatten() {
        match token {
            Token::StartTag(tag) if is_inert(&tag.name) => {
                inert_depth += usize::from(!tag.self_closing || tag.name.as_slice() == b"template");
            }
            Token::EndTag(tag) if is_inert(&tag.name) => inert_depth = inert_depth.saturating_sub(1),
            Token::StartTag(_) if inert_depth > 0 => {}
            Token::StartTag(tag) if tag.name.as_slice() == b"base" && has(&tag, "href") && !has_base => {
                (base, has_base) = (text(&tag, "href").and_then(|href| page.join(href).ok()), true);
            }
            Token::StartTag(tag) => {
                let Some(asset) = asset(&tag, page, base.as_ref()) else { continue };
                if links.assets.iter().any(|known| known.address == asset.address) {
                    continue;
                }
                if links.assets.len() == limits::ASSETS_PER_PAGE {
                    return Links { omission: Some(Omission::TooManyAssets), ..links };
                }
                links.assets.push(asset);
            }
            _ => {}
        }
    }
    links
}

/// Whether a browser fetches nothing for a `<script src>` or a `<link>` inside this element.
fn is_inert(name: &[u8]) -> bool {
    matches!(name, b"template" | b"noframes" | b"svg" | b"math")
}

/// `base` is `None` if the page's could not be read, which leaves only absolute addresses.
fn asset(tag: &StartTag<()>, page: &Url, base: Option<&Url>) -> Option<Asset> {
    let (role, attribute) = match tag.name.as_slice() {
        b"script" => (script_role(tag)?, "src"),
        b"link" => (link_role(tag)?, "href"),
        _ => return None,
    };
    let reference = text(tag, attribute).filter(|reference| !reference.is_empty())?;
    let url = Url::options().base_url(base).parse(reference).ok()?;
    Some(Asset {
        address: own_address(page, &url)?.into(),
        role,
        integrity: text(tag, "integrity").map(Into::into),
    })
}

fn script_role(tag: &StartTag<()>) -> Option<Role> {
    match text(tag, "type").unwrap_or_default().to_ascii_lowercase().as_str() {
        "module" => Some(Role::Module),
        kind => (SCRIPT_TYPES.contains(&kind) && !has(tag, "nomodule")).then_some(Role::Script),
    }
}

fn link_role(tag: &StartTag<()>) -> Option<Role> {
    let relations = text(tag, "rel")?;
    let is = |wanted: &str| relations.split_ascii_whitespace().any(|own| own.eq_ignore_ascii_case(wanted));
    let kind = text(tag, "type").unwrap_or_default().to_ascii_lowercase();
    if is("stylesheet") {
        (!has(tag, "disabled") && (kind.is_empty() || kind.starts_with("text/css")))
            .then_some(Role::Stylesheet)
    } else {
        is("modulepreload").then_some(Role::Module)
    }
}

fn has(tag: &StartTag<()>, attribute: &str) -> bool {
    tag.attributes.contains_key(attribute.as_bytes())
}

/// `None` too for a value that is not UTF-8: a guess at its encoding could name a file that does not exist.
fn text<'a>(tag: &'a StartTag<()>, attribute: &str) -> Option<&'a str> {
    let value = tag.attributes.get(attribute.as_bytes()).filter(|value| value.len() <= LONGEST_ATTRIBUTE)?;
    str::from_utf8(value).ok().map(str::trim_ascii)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::Compression;
    use flate2::write::GzEncoder;

    use super::*;

    fn read(coding: &str, body: &[u8], is_whole: bool) -> (String, Option<Omission>) {
        let headers = Headers::from_iter([("content-encoding", coding)]);
        let links = of_reply(&"https://shop.test/en/cart?id=1".parse().unwrap(), &headers, body, is_whole);
        (links.assets.iter().map(|asset| &*asset.address).collect::<Vec<_>>().join(" "), links.omission)
    }

    fn addresses(html: &str) -> String {
        read("identity", html.as_bytes(), true).0
    }

    fn scripts(references: &[&str]) -> String {
        references.iter().map(|reference| format!("<script src=\"{reference}\"></script>")).collect()
    }

    #[test]
    fn addresses_are_resolved_as_a_browser_does() {
        let references = [
            "a.js",
            "../b.js#x",
            " /c d.js ",
            "//shop.test/e.js",
            "HTTPS://SHOP.test:443/f.js",
            "/g?x=1&amp;y=2&copy=3",
            "&#47;é.js",
            "a.js",
        ];
        assert_eq!(
            addresses(&scripts(&references)),
            "/en/a.js /b.js /c%20d.js /e.js /f.js /g?x=1&y=2&copy=3 /%C3%A9.js"
        );
    }

    #[test]
    fn the_first_base_holds_for_what_follows_it() {
        let [a, b] = [scripts(&["a.js"]), scripts(&["b.js", "https://shop.test/c.js"])];
        assert_eq!(
            addresses(&format!("{a}<base target=x><base href=/v2/><base href=/v3/>{b}")),
            "/en/a.js /v2/b.js /c.js"
        );
        for elsewhere in ["//cdn.test/".to_owned(), format!("//cdn.test/{}", "x".repeat(3000))] {
            assert_eq!(addresses(&format!("<base href='{elsewhere}'>{b}")), "/c.js");
        }
    }

    #[test]
    fn no_other_origin_is_named() {
        let references = [
            "//cdn.test/a.js",
            "\\\\cdn.test/a.js",
            "/\\cdn.test/a.js",
            "/\t/cdn.test/a.js",
            "http://shop.test/a.js",
            "https://shop.test:8443/a.js",
            "https://shop.test.cdn.test/a.js",
            "https://shop.test@cdn.test/a.js",
            "https://user@shop.test/a.js",
            "blob:https://shop.test/a",
            "data:,1",
            "file:///a.js",
            "https://shöp.test/a.js",
            "",
        ];
        assert_eq!(addresses(&scripts(&references)), "");
    }

    #[test]
    fn only_what_a_browser_fetches_is_named() {
        let html = r#"<!-- <script src=/no></script> --><script>"<script src=/no>"</script>
            <noscript><link rel=stylesheet href=/no></noscript><textarea><script src=/no></script></textarea>
            <template><template></template><script src=/no></script></template><svg><script src=/no></script></svg><svg/>
            <script nomodule src=/no></script><script type=text/plain src=/no></script><img src=/no>
            <link rel=icon href=/no><link rel=prefetch href=/no><link rel=stylesheet disabled href=/no>
            <link rel=stylesheet type=text/less href=/no>
            <SCRIPT TYPE=Module SRC=/a src=/no></SCRIPT><link rel="preload StyleSheet" href=/b><link rel=modulepreload href=/c />
            <script src="/no"#;
        assert_eq!(addresses(html), "/a /b /c");
    }

    #[test]
    fn the_start_of_a_long_or_compressed_page_is_read() {
        let gzip = |html: &str| {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(html.as_bytes()).unwrap();
            encoder.finish().unwrap()
        };
        let long = scripts(&["/a"]) + &" ".repeat(limits::PAGE_BYTES) + &scripts(&["/b"]);
        let (start, packed) = (("/a".to_owned(), Some(Omission::TooLong)), gzip(&long));
        assert_eq!(read("gzip", &gzip(&scripts(&["/a"])), true), ("/a".to_owned(), None));
        assert_eq!(read("identity", long.as_bytes(), true), start);
        assert_eq!(read("gzip", &packed, true), start);
        assert_eq!(read("gzip", &packed[..packed.len() / 2], false), start);
        assert_eq!(read("br", long.as_bytes(), true), (String::new(), Some(Omission::UnknownCoding)));
    }

    #[test]
    fn only_200_assets_are_kept() {
        let html: String = (0..1000).map(|number| scripts(&[&format!("/{number}")])).collect();
        let (addresses, omission) = read("identity", html.as_bytes(), true);
        assert_eq!((addresses.split(' ').count(), omission), (200, Some(Omission::TooManyAssets)));
    }
}
