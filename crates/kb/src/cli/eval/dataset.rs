//! Reads the questions and labels of a folder: in BEIR's layout, or a set of whole documents.

use super::{evidence::Evidence, measures::Judgements};
use crate::cli::text_file::read_text;
use anyhow::{Context, Result, anyhow, bail, ensure};
use llmgw_service::{Question, json};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

const QUESTIONS: &str = "questions.jsonl";
const ROLES: [&str; 5] = ["user", "assistant", "system", "developer", "tool"];

pub struct Case {
    pub id: String,
    /// The last is the user's question.
    pub messages: Vec<Message>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `_id`, and `text` or `messages`")]
struct Line {
    #[serde(rename = "_id", alias = "id")]
    id: Value,
    text: Option<String>,
    #[serde(default)]
    messages: Option<Vec<Message>>,
}

#[derive(Serialize, Deserialize)]
#[serde(expecting = "an object with `role` and `content`")]
pub struct Message {
    role: String,
    content: String,
}

#[derive(Deserialize)]
pub struct Labels {
    pub kind: Option<String>,
    pub evidence: Vec<Evidence>,
}

impl Case {
    fn said_by(&self, role: &str) -> impl DoubleEndedIterator<Item = String> {
        self.messages.iter().filter(move |it| it.role == role).map(|it| it.content.clone())
    }

    pub fn question(&self, with_history: bool) -> Question {
        let mut asked = self.said_by("user");
        let alone = Question { question: asked.next_back().unwrap_or_default(), ..Question::default() };
        match with_history {
            true => {
                Question { earlier: asked.collect(), answer: self.said_by("assistant").next_back(), ..alone }
            }
            false => alone,
        }
    }
}

fn qrels(folder: &Path) -> Option<PathBuf> {
    ["qrels.tsv", "qrels/test.tsv"].map(|name| folder.join(name)).into_iter().find(|it| it.exists())
}

pub fn is_of_whole_documents(folder: &Path) -> bool {
    qrels(folder).is_none() && folder.join(QUESTIONS).exists()
}

/// The questions that have a relevant document, in the file's order.
pub fn judged(folder: &Path, follow_ups: bool) -> Result<Vec<(Case, Judgements)>> {
    let labels = qrels(folder).with_context(|| {
        format!("{} has no qrels.tsv or qrels/test.tsv, and no {QUESTIONS}", folder.display())
    })?;
    let mut judged =
        read_text(&labels).and_then(|it| judgements(&it)).with_context(|| labels.display().to_string())?;
    let file = folder.join(if follow_ups { "conversations.jsonl" } else { "queries.jsonl" });
    let label = |case: Case| judged.remove(&case.id).map(|judgements| (case, judgements));
    let cases: Vec<_> = questions(&file)?.into_iter().filter_map(label).collect();
    ensure!(!cases.is_empty(), "no question of {} has a relevant document in the labels", file.display());
    if !judged.is_empty() {
        eprintln!("warning: {} labelled questions are not in {}", judged.len(), file.display());
    }
    Ok(cases)
}

/// The questions of a set of whole documents. There is at least one, and each has evidence.
pub fn evidenced(folder: &Path) -> Result<Vec<(Case, Labels)>> {
    each_line(&folder.join(QUESTIONS), |line| {
        // A misspelt role would make an earlier message the question.
        for Message { role, .. } in parse::<Line>(line)?.messages.unwrap_or_default() {
            ensure!(ROLES.contains(&role.as_str()), "the role {role:?} is none of {}", ROLES.join(", "));
        }
        let (case, labels): (_, Labels) = (case(line)?, parse(line)?);
        ensure!(!case.question(false).question.trim().is_empty(), "its question is empty");
        ensure!(
            !labels.evidence.is_empty(),
            "it has no evidence: such questions go in --unanswerable's file"
        );
        let kind = labels.kind.map(|kind| kind.trim().to_owned()).filter(|kind| !kind.is_empty());
        Ok((case, Labels { kind, ..labels }))
    })
}

/// The questions or chats of a file, without labels.
pub fn questions(file: &Path) -> Result<Vec<Case>> {
    each_line(file, case)
}

fn each_line<T>(file: &Path, read: impl Fn(&str) -> Result<T>) -> Result<Vec<T>> {
    let numbered = |(line, number): (&str, usize)| read(line).with_context(|| format!("line {number}"));
    let all = read_text(file).and_then(|text| filled_lines(&text).map(numbered).collect::<Result<Vec<_>>>());
    all.with_context(|| file.display().to_string())
}

/// The parser sees one line alone, and would call it the first.
fn parse<T: DeserializeOwned>(line: &str) -> Result<T> {
    json::parse(line.as_bytes())
        .map_err(|cause| anyhow!(cause.message.replace(" at line 1 column", " at column")))
}

fn filled_lines(text: &str) -> impl Iterator<Item = (&str, usize)> {
    text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty())
}

fn fields(line: &str) -> Vec<&str> {
    line.split('\t').map(|field| field.trim().trim_matches('"')).collect()
}

/// Columns are found by BEIR's header. Without it they are in BEIR's order, or TREC's if there are four.
fn judgements(text: &str) -> Result<HashMap<String, Judgements>> {
    let header = filled_lines(text).next().map(|(line, _)| fields(line)).unwrap_or_default();
    let column = |name: &str| header.iter().position(|field| field.eq_ignore_ascii_case(name));
    let columns = match ["query-id", "corpus-id", "score"].map(column) {
        [Some(question), Some(document), Some(grade)] => [question, document, grade],
        _ if header.len() == 4 => [0, 2, 3],
        _ => [0, 1, 2],
    };
    let mut judged = HashMap::<String, Judgements>::new();
    for (index, (line, number)) in filled_lines(text).enumerate() {
        let fields = fields(line);
        let [Some(question), Some(document), Some(grade)] = columns.map(|at| fields.get(at).copied()) else {
            bail!("line {number}: expected query-id, corpus-id and score, separated by tabs");
        };
        match grade.parse::<f64>().ok().filter(|grade| grade.is_finite()) {
            Some(grade) if grade > 0.0 => {
                judged.entry(question.into()).or_default().insert(document.into(), grade);
            }
            Some(_) => {}
            None => ensure!(index == 0, "line {number}: the score {grade:?} is not a number"),
        }
    }
    Ok(judged)
}

fn case(line: &str) -> Result<Case> {
    let Line { id, text, messages } = parse(line)?;
    let mut messages = messages.unwrap_or_default();
    // A chat may end with the answer that is expected, which the search must not see.
    match messages.iter().rposition(|it| it.role == "user") {
        Some(last) => messages.truncate(last + 1),
        None => {
            messages = vec![Message { role: "user".into(), content: text.context("it has no question")? }]
        }
    }
    Ok(Case { id: id.as_str().map_or_else(|| id.to_string(), String::from), messages })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chat_is_asked_with_the_answer_before_its_last_question() {
        let said = [("user", "a"), ("assistant", "b"), ("user", "c"), ("assistant", "d")];
        let messages = said.map(|(role, content)| serde_json::json!({"role": role, "content": content}));
        let chat = case(&serde_json::json!({"_id": 1, "messages": messages}).to_string()).unwrap();
        let Question { question, earlier, answer, .. } = chat.question(true);
        assert_eq!((question, earlier, answer), ("c".into(), vec!["a".into()], Some("b".into())));
        assert_eq!(chat.question(false).answer, None);
    }

    #[test]
    fn labels_read_the_same_in_any_layout() {
        let expected = HashMap::from([("q".to_owned(), Judgements::from([("d".to_owned(), 2.0)]))]);
        for text in ["q\td\t2", "q\t0\td\t2", "Score\tnote\tquery-id\tcorpus-id\n2\t\tq\td"] {
            assert_eq!(judgements(text).unwrap(), expected, "{text}");
        }
    }
}
