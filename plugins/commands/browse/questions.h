/* What a row leads to. Each answer is that of a command, so the browser computes nothing itself. */
#ifndef BROWSE_QUESTIONS_H
#define BROWSE_QUESTIONS_H

#include "inspector/cli/session.h"
#include "plugins/commands/browse/rows.h"

/* How many rows an answer has at first, and how many more each request adds. */
#define FIRST_ROWS 200
#define MORE_ROWS  1000

/* Make the answer the children of @row. One that has a parent gets only the part that suits it. */
int ask(struct session *session, struct row *row, struct question question, struct error *err);

/*
 * The question that shows @subject in @view; or with VIEW_NONE, in the view that suits it best. If
 * there is none, the question's view is VIEW_NONE.
 */
struct question question_about(struct session *session, const struct subject *subject,
			       enum view view);

/* Append what the question is about, for the title of a page. */
void add_question(struct strbuf *out, const struct question *question);

/* Append what @subject is, with a summary of an object; or nothing. */
void add_subject(struct strbuf *out, struct session *session, const struct subject *subject);

/* Build the indexes that the answers use, so that no key has to wait for one. */
void prepare_answers(struct session *session);

#endif
