//! A model's chat template, rendered as transformers renders it.

use crate::{source::Source, tokenizer::TokenizerConfig};
use anyhow::{Context, Result, anyhow, bail, ensure};
use minijinja::{Environment, ErrorKind, Value, context, syntax::SyntaxConfig, value::Kwargs};
use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter, Serializer};
use std::{fs, io, path::Path};
use tenshape::io::Gguf;

const NAME: &str = "the chat template";
const NO_TEMPLATE: &str = "it has no chat template, so it is likely a base model, which was not trained to chat: \
                           use its Instruct or Chat version. If it is an early GGUF file of one, convert that again";

/// A template is a downloaded program, so it gets limited fuel. A unit is an instruction, or 64 bytes made.
const BASE_FUEL: u64 = 1_000_000;
const FUEL_PER_MESSAGE: u64 = 10_000;
/// A filter runs to its end before it is charged, and a list that holds itself twice over doubles at each level.
const MAX_JSON_BYTES: usize = 4 << 20;

/// Turns messages into the text that the model was trained on.
pub struct Template(Environment<'static>);

impl Template {
    /// `named_tokens` are the variables such as `bos_token`.
    pub fn new<'a>(source: &str, named_tokens: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let mut environment = Environment::new();
        environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_filter("tojson", to_json);
        environment.add_test("iterable", is_iterable);
        environment.add_function("raise_exception", |message: String| Err::<Value, _>(failure(message)));
        environment.add_function("strftime_now", |format: &str| {
            jiff::fmt::strtime::format(format, &jiff::ZonedDateTime::now()).map_err(failure)
        });
        for (name, token) in named_tokens {
            environment.add_global(name.to_owned(), token);
        }
        environment.add_template_owned(NAME, standardize(source)).context("its chat template is not valid")?;
        Ok(Self(environment))
    }

    /// The template in `chat_template.jinja`, or else in the tokenizer's config.
    pub fn from_source(source: &mut Source, config: &TokenizerConfig) -> Result<Self> {
        if let Some(path) = source.optional_file("chat_template.jinja", |path| read(path).map(drop))? {
            return Self::new(&read(&path)?, config.named_tokens());
        }
        let template = match &config.0["chat_template"] {
            serde_json::Value::Array(named) => {
                let default = named.iter().find(|entry| entry["name"] == "default");
                &default.context("it has several chat templates, and none is named \"default\"")?["template"]
            }
            template => template,
        };
        Self::new(template.as_str().filter(|text| !text.is_empty()).context(NO_TEMPLATE)?, config.named_tokens())
    }

    /// The template in a file's metadata.
    pub fn from_gguf<'a>(file: &Gguf, named_tokens: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let source = file.get::<&str>("tokenizer.chat_template")?;
        Self::new(source.filter(|text| !text.is_empty()).context(NO_TEMPLATE)?, named_tokens)
    }

    /// The text of messages, each a role and its content, up to where the model's next answer starts.
    pub fn render(&self, messages: &[(&str, String)]) -> Result<String> {
        let fuel = messages.iter().map(|(_, content)| FUEL_PER_MESSAGE + content.len() as u64).sum::<u64>();
        let mut environment = self.0.clone();
        environment.set_fuel(Some(BASE_FUEL + fuel));
        let message = |(role, content): &(&str, String)| Value::from_pairs([("role", *role), ("content", content)]);
        let messages = Value::from_iter(messages.iter().map(message));
        let variables = context! { messages, add_generation_prompt => true, tools => (), documents => () };
        match environment.get_template(NAME)?.render(variables) {
            Ok(text) => Ok(text),
            Err(error) if error.kind() == ErrorKind::OutOfFuel => bail!("the chat template does not finish"),
            Err(error) => Err(anyhow!(error).context("the chat template refuses this conversation")),
        }
    }
}

fn read(path: &Path) -> Result<String> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(text.contains("{%") || text.contains("{{"), "{} is not a Jinja template", path.display());
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Jinja reads every line ending as `\n`. The tag `generation` is transformers' own, and only marks text for training.
fn standardize(source: &str) -> String {
    let mut source = source.replace("\r\n", "\n");
    for opening in ["{%", "{%-", "{%+"] {
        for (tag, plain) in [("generation", "if true"), ("endgeneration", "endif")] {
            source = source.replace(&format!("{opening} {tag} "), &format!("{opening} {plain} "));
        }
    }
    source
}

fn failure(cause: impl ToString) -> minijinja::Error {
    minijinja::Error::new(ErrorKind::InvalidOperation, cause.to_string())
}

/// In Python, `None` is not.
fn is_iterable(value: &Value) -> bool {
    !value.is_none() && value.try_iter().is_ok()
}

/// Python's `json.dumps`. Jinja's own filter would escape the characters of HTML.
fn to_json(value: &Value, options: Kwargs) -> Result<String, minijinja::Error> {
    let indent: Option<u8> = options.get("indent")?;
    if options.get::<Option<bool>>("ensure_ascii")? == Some(true) {
        return Err(failure("tojson does not support ensure_ascii"));
    }
    options.assert_all_used()?;
    let mut json = io::Cursor::new(vec![0; MAX_JSON_BYTES].into_boxed_slice());
    let written = match indent.map(|width| vec![b' '; width.into()]) {
        Some(indent) => {
            value.serialize(&mut Serializer::with_formatter(&mut json, PrettyFormatter::with_indent(&indent)))
        }
        None => value.serialize(&mut Serializer::with_formatter(&mut json, Spaced)),
    };
    written.map_err(|error| if error.is_io() { failure("tojson is given too much") } else { failure(error) })?;
    str::from_utf8(&json.get_ref()[..json.position() as usize]).map(str::to_owned).map_err(failure)
}

/// JSON on one line, with a space after each comma and colon.
struct Spaced;

impl Formatter for Spaced {
    fn begin_array_value<W: ?Sized + io::Write>(&mut self, writer: &mut W, first: bool) -> io::Result<()> {
        writer.write_all(if first { b"" } else { b", " })
    }

    fn begin_object_key<W: ?Sized + io::Write>(&mut self, writer: &mut W, first: bool) -> io::Result<()> {
        self.begin_array_value(writer, first)
    }

    fn begin_object_value<W: ?Sized + io::Write>(&mut self, writer: &mut W) -> io::Result<()> {
        writer.write_all(b": ")
    }
}
