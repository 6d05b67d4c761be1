//! Damaged and hostile pages for the link parser.

use std::collections::BTreeSet;

use url::Url;

use super::links;
use crate::fuzz::{fuzz, mutation};
use crate::model::asset::{Links, Omission};
use crate::model::headers::Headers;
use crate::model::limits::ASSETS_PER_PAGE;

const ORIGIN: &str = "https://shop.test";
const URL_WORDS: &str =
    "// /\\ \\\\ /./ /../ https: http: blob: shop.test cdn.test @cdn.test .cdn.test :443 :8443 %2f %2e \r";

fn page() -> Url {
    format!("{ORIGIN}/en/cart?id=1").parse().unwrap()
}

/// Reads a page, and checks what must hold for any.
fn read(html: &str) -> Result<String, String> {
    let Links { assets, omission } = links::of_reply(&page(), &Headers::default(), html.as_bytes(), true);
    let addresses: BTreeSet<&str> = assets.iter().map(|asset| &*asset.address).collect();
    assert!(addresses.len() == assets.len() && assets.len() <= ASSETS_PER_PAGE);
    assert!(omission != Some(Omission::TooManyAssets) || assets.len() == ASSETS_PER_PAGE);
    for address in addresses {
        // The address goes into a request line as it is.
        assert!(address.starts_with('/') && address.bytes().all(|byte| byte.is_ascii_graphic()), "{address}");
        assert_eq!(Url::parse(&format!("{ORIGIN}{address}")).unwrap().origin(), page().origin());
    }
    let first = assets.first().ok_or("no assets")?;
    Ok(format!("{} {:?} {}", assets.len(), first.role, first.address.replace('/', " ")))
}

#[test]
fn no_page_gives_too_many_assets_or_an_address_that_is_not_a_path() {
    let scripts = |count: usize| -> String {
        (0..count).map(|number| format!("<script src=/{number}></script>")).collect()
    };
    let seeds = vec![
        "<script src=a.js></script>".to_owned(),
        "<base href='/v2/'><link rel=stylesheet href=\"a.css?x=1&amp;y=2\" integrity=sha256-YWJj>".to_owned(),
        "<!-- <script src=/no> --><svg><script src=/no></script></svg><link rel=modulepreload href=//shop.test/a>"
            .to_owned(),
        scripts(ASSETS_PER_PAGE + 10),
    ];
    let words = format!(
        "{URL_WORDS} <script </script> <link <base <template> </svg> <!-- --> > src= href= &#47; &#10;"
    );
    fuzz(400, seeds, mutation::of_text(&words), |html| read(html));
}

/// Each case is a base and a script's reference, with `|` between them.
#[test]
fn no_reference_to_another_origin_becomes_an_asset() {
    let seeds = ["|a.js", "/v2/|../a.js?x=1", "|//shop.test/a.js", "//cdn.test/|https://shop.test:443/a.js"];
    fuzz(2000, seeds.map(String::from).into(), mutation::of_text(URL_WORDS), |case| {
        // HTML reads a NUL as U+FFFD. A very long base is skipped, which has its own test.
        let case = case.replace('\0', "\u{fffd}");
        let (base, reference) = case.split_once('|').filter(|_| case.len() < 2000).ok_or("not a case")?;
        let [href, src] = [base, reference].map(|text| text.replace('&', "&amp;").replace('"', "&quot;"));
        let outcome = read(&format!("<base href=\"{href}\"><script src=\"{src}\"></script>"))?;
        let base = page().join(base).ok();
        let resolved = Url::options().base_url(base.as_ref()).parse(reference).unwrap();
        assert_eq!(resolved.origin(), page().origin());
        Ok(outcome)
    });
}
