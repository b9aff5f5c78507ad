#include "report/diagnosis/statement.h"

enum { MAX_NAMED_HOSTS = 3 };

jsi_statement jsi_begin_statement(const jsi_job *job, const char *kind, jsi_rank_set ranks, double lost_ns) {
    jsi_statement made = {kind, ranks, .lost_ns = lost_ns};
    bool *named = JSI_NEW(bool, job->hosts.count);
    JSI_EACH_RANK (number, ranks) {
        const jsi_rank *rank = jsi_job_rank(job, number);
        if (!rank || named[rank->host]) continue;
        named[rank->host] = true;
        JSI_APPEND(job, made.hosts, jsi_host_name(job, rank));
    }
    free(named);
    return made;
}

const char *jsi_who(const jsi_job *job, const jsi_statement *statement) {
    const jsi_lines *hosts = &statement->hosts;
    if (hosts->count > MAX_NAMED_HOSTS)
        return jsi_sentence(job, "%s on %zu hosts", RANKS(statement->ranks), hosts->count);
    const char *who = jsi_sentence(job, "%s", RANKS(statement->ranks));
    JSI_EACH (host, *hosts) who = jsi_sentence(job, "%s%s %.100s", who, host == hosts->items ? " on" : ",", *host);
    return who;
}

jsi_cell jsi_as_loss(const jsi_job *job, double lost_ns) {
    return jsi_phrase("%s (%s)", TIME(lost_ns), SHARE(lost_ns / (double)(job->until_ns - job->from_ns)));
}

void jsi_add_code_words(const jsi_job *job, const jsi_blamed_code *code, uint32_t rank, jsi_statement *statement) {
    if (code->frame)
        JSI_ADD_LINE(
            job, statement->evidence, "%s of %.0f samples were in %s%s", SHARE(code->share), code->samples,
            FUNCTION(code->frame->function),
            isnan(code->baseline_share) ? "" : jsi_phrase(", against %s otherwise", SHARE(code->baseline_share)).text);
    else
        JSI_ADD_LINE(job, statement->evidence,
                     code->samples > 0 ? "its samples single out no function" : "no samples were taken of it");
    if (code->samples > 0) return;
    const char *window = jsi_job_attribute(job, "--window");
    if (!jsi_rank_set_has(&jsi_account_of(job)->selected, rank))
        statement->advice =
            jsi_sentence(job, "%s To see the code, run again with --sample-ranks=%u.", statement->advice, rank);
    else if (window && strcmp(window, "all") != 0)
        statement->advice = jsi_sentence(job, "%s To see the code, run again with --window=all.", statement->advice);
}
