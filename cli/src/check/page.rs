//! A review as one HTML page that needs no other file.

use minijinja::Environment;
use quiesce_model::rules::Review;

pub fn render(review: &Review) -> Result<String, minijinja::Error> {
    let mut templates = Environment::new();
    // The extension switches escaping on.
    templates.add_template("page.html", include_str!("page.html"))?;
    templates.get_template("page.html")?.render(review)
}
