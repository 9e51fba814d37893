//! Just enough reading of C to tell what a file defines, and to lift a helper out of a file that
//! would not compile whole.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::text::parse_number;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is a constant")
}

/// Blanks comments and empties string and character literals, keeping each line on its number.
pub fn without_comments(source: &str) -> String {
    static SKIPPED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?s)/\*.*?\*/|//[^\n]*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"#)
    });
    let blanked = SKIPPED.replace_all(source, |found: &Captures<'_>| {
        let stand_in = match found[0].as_bytes()[0] {
            b'"' => "\"\"",
            b'\'' if found[0].bytes().any(|byte| b"{}();,".contains(&byte)) => "' '",
            b'\'' => &found[0],
            _ => " ",
        };
        stand_in.to_owned() + &"\n".repeat(found[0].matches('\n').count())
    });
    blanked.replace('\r', "")
}

pub fn identifiers(code: &str) -> impl Iterator<Item = &str> {
    let words = code.split(|character: char| !character.is_alphanumeric() && character != '_');
    words.filter(|word| word.starts_with(|first: char| !first.is_ascii_digit()))
}

/// How many arguments the first call of a function has.
pub fn argument_count(code: &str, function: &str) -> Option<usize> {
    let call = pattern(&format!(r"\b{function}\s*\(")).find(code)?;
    let (mut depth, mut count) = (0, 1);
    for character in code[call.end()..].chars() {
        match (character, depth) {
            (')', 0) => return Some(count),
            (',', 0) => count += 1,
            ('(', _) => depth += 1,
            (')', _) => depth -= 1,
            _ => {}
        }
    }
    None
}

/// One top-level declaration or `#define`.
#[derive(Debug)]
pub struct Declaration<'a> {
    pub line: usize,
    pub text: &'a str,
    /// What it declares. A struct's name is `struct_` and its tag.
    pub names: Vec<String>,
}

impl Declaration<'_> {
    /// Whether it gives other files a function or a variable.
    pub fn is_exported(&self) -> bool {
        let before_value = self.text.split(['{', '=']).next().unwrap_or_default();
        let is_prototype = self.text.ends_with(';') && before_value.trim_end().ends_with(");");
        let first = identifiers(self.text).next();
        !(self.text.starts_with('#')
            || is_prototype
            || matches!(first, Some("static" | "extern" | "typedef")))
    }
}

/// Splits comment-free code. Conditionals are not followed, so both of their arms are listed.
pub fn declarations(code: &str) -> Vec<Declaration<'_>> {
    let mut found = Vec::new();
    let (mut start, mut end, mut depth) = (None, 0, 0);
    for (number, line) in (1..).zip(code.split_inclusive('\n')) {
        let (offset, trimmed) = (end, line.trim());
        end += line.len();
        if start.is_none() && trimmed.is_empty() {
            continue;
        }
        let (first_line, from) = *start.get_or_insert((number, offset));
        let text = code[from..end].trim();
        depth += line.matches('{').count() as isize - line.matches('}').count() as isize;
        let is_complete = match text.starts_with('#') {
            true => !trimmed.ends_with('\\'),
            false => depth <= 0 && trimmed.ends_with([';', '}']),
        };
        if is_complete {
            found.push(Declaration { line: first_line, text, names: names_declared_by(text) });
            (start, depth) = (None, 0);
        }
    }
    found
}

fn names_declared_by(text: &str) -> Vec<String> {
    static MACRO: LazyLock<Regex> = LazyLock::new(|| pattern(r"^#\s*define\s+(\w+)"));
    static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:struct|union|enum)\s+(\w+)\s*\{"));
    static ENUM: LazyLock<Regex> = LazyLock::new(|| pattern(r"^enum\s*\w*\s*\{"));
    static ENUMERATOR: LazyLock<Regex> = LazyLock::new(|| pattern(r"[{,]\s*([A-Za-z_]\w*)"));
    static OTHER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[^#{(]*?(\w+)\s*[(;\[=]"));

    let all = |pattern: &Regex| -> Vec<String> {
        pattern.captures_iter(text).map(|found| found[1].to_owned()).collect()
    };
    let tags = all(&TAG).into_iter().map(|tag| format!("struct_{tag}"));
    let enumerators = if ENUM.is_match(text) { all(&ENUMERATOR) } else { Vec::new() };
    tags.chain(enumerators).chain(all(&MACRO)).chain(all(&OTHER)).collect()
}

/// The declarations of `wanted` names, and of whatever they need.
pub fn select<'a>(code: &'a str, wanted: &[&str]) -> Vec<Declaration<'a>> {
    let mut rest = declarations(code);
    let mut needed = BTreeSet::new();
    let mut chosen = Vec::new();
    loop {
        let is_needed = |name: &String| {
            let bare = name.strip_prefix("struct_").unwrap_or(name);
            wanted.contains(&name.as_str()) || needed.contains(bare)
        };
        let more: Vec<_> = rest.extract_if(.., |it| it.names.iter().any(is_needed)).collect();
        if more.is_empty() {
            chosen.sort_by_key(|declaration: &Declaration<'_>| declaration.line);
            return chosen;
        }
        needed.extend(more.iter().flat_map(|declaration| identifiers(declaration.text)));
        chosen.extend(more);
    }
}

/// The value of a macro or an enumerator, if it is a plain number.
pub fn value_of(code: &str, name: &str) -> Option<u64> {
    let definition =
        pattern(&format!(r"(?m)(?:#\s*define\s+{name}\s|\b{name}\s*=)\s*(\w+)\s*(?:[,}}]|$)"));
    parse_number(&definition.captures(code)?[1])
}

/// The declaration with another value for a macro or an enumerator.
pub fn with_value(declaration: &str, name: &str, value: u32) -> String {
    let definition = pattern(&format!(r"(#\s*define\s+{name}\b).*|(\b{name}\s*=)[^,}}]*"));
    definition.replace(declaration, format!("${{1}}${{2}} {value}")).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = "#include <linux/pci.h>\nenum {\n\tA = 1, /* } */\n\tSIZE = 0x40\n};\n\
        struct cache { int n[A]; };\nstruct unused { int x; };\n#define TWICE(x) \\\n\t(2 * (x))\n\
        struct table {\n\tstruct cache cache;\n\tstruct mutex lock;\n};\nint helper(struct table *t);\n";

    #[test]
    fn a_wanted_struct_brings_what_it_needs_and_nothing_else() {
        let header = without_comments(HEADER);
        let chosen = select(&header, &["struct_table", "TWICE"]);
        assert_eq!(chosen.iter().map(|it| it.line).collect::<Vec<_>>(), [2, 6, 8, 10]);
    }

    #[test]
    fn a_value_is_replaced_in_an_enum_or_a_macro() {
        assert_eq!(
            with_value("enum { SIZE = 1 << 6, B = SIZE }", "SIZE", 8),
            "enum { SIZE = 8, B = SIZE }"
        );
        assert_eq!(with_value("#define SIZE 0x40", "SIZE", 8), "#define SIZE 8");
    }

    #[test]
    fn arguments_are_counted_past_nested_calls() {
        assert_eq!(argument_count("g(1); f (a, g(b, c), &d);", "f"), Some(3));
    }
}
