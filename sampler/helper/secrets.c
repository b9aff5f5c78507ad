#include "sampler/helper/secrets.h"

#include "base/text.h"

#include <string.h>

#define MASK "***"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

typedef struct {
    char *at, *last;
} output;

static void put(output *out, const char *text, size_t length) {
    length = JSI_MIN(length, (size_t)(out->last - out->at));
    out->at = mempcpy(out->at, text, length);
}

/* The short words count only at a name's end, so that --keyframes, --passes and --max-tokens keep their values. */
static bool names_secret(const char *name, size_t length) {
    static const char *const anywhere[] = {"password", "passwd", "passphrase", "secret", "credential", "authorization"};
    static const char *const at_end[] = {"token", "key", "key_id", "pass", "pwd", "auth"};
    char plain[128];
    size_t skipped = jsi_minus_or_zero(length, sizeof plain - 1);
    jsi_print(plain, sizeof plain, "%.*s", (int)(length - skipped), name + skipped);
    for (char *at = plain; *at; at++) *at = (char)(*at == '-' ? '_' : *at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
    for (size_t i = 0; i < JSI_COUNT(anywhere); i++)
        if (strstr(plain, anywhere[i])) return true;
    for (size_t i = 0; i < JSI_COUNT(at_end); i++)
        if (jsi_ends_with(plain, at_end[i])) return true;
    return false;
}

/* `at` is just past the two slashes. A password may hold an @ of its own. */
static const char *mask_credentials(output *out, const char *at) {
    const char *mark = memrchr(at, '@', strcspn(at, " "));
    if (!mark) return at;
    put(out, MASK, strlen(MASK));
    return mark;
}

/* Inside a longer argument, such as a shell's command, a value ends at its closing quote or else at a space. */
static const char *end_of_value(const char *value) {
    const char *closing = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
    return closing ? closing + 1 : value + strcspn(value, " ");
}

/* As in curl's `-u name:password`. Returns where the password begins, or null. */
static const char *password_of_user(const char *option, const char *word) {
    bool is_user = strcmp(option, "-u") == 0 || jsi_ends_with(option, "-user") || jsi_starts_with(word, "--user=");
    const char *colon = is_user ? strchr(word, ':') : NULL;
    return colon && !jsi_starts_with(colon, "://") ? colon + 1 : NULL;
}

/* Returns whether the next argument is a secret option's value. */
static bool put_argument(output *out, const char *word) {
    for (const char *at = word; *at;) {
        size_t length = strspn(at, NAME_LETTERS);
        const char *name = at, *end = at + length;
        at = length ? end : at + 1;
        put(out, name, (size_t)(at - name));
        if (jsi_starts_with(at, "://")) {
            put(out, "://", strlen("://"));
            at = mask_credentials(out, at + strlen("://"));
            continue;
        }
        if (!length || !names_secret(name, length)) continue;
        if (!*end) return *name == '-';
        const char *sign = end + strspn(end, "\"' ");
        bool is_assigned = *sign == '=' || *sign == ':';
        if (!is_assigned && !(*name == '-' && *end == ' ')) continue;
        const char *value = is_assigned ? sign + 1 + strspn(sign + 1, " ") : end + strspn(end, " ");
        put(out, end, (size_t)(value - end));
        put(out, MASK, strlen(MASK));
        /* A header's value has several words, as in `Authorization: Bearer x`. */
        if (name == word && is_assigned)
            at = value + strlen(value);
        else
            at = sign == end && *sign == ':' && !strchr("\"'", *value) ? value + strcspn(value, "\"'")
                                                                       : end_of_value(value);
    }
    return false;
}

void jsi_mask_secrets(const char *words, size_t length, char *into, size_t size) {
    output out = {into, into + size - 1};
    bool is_secret = false;
    for (const char *word = words, *before = ""; word < words + length; before = word, word += strlen(word) + 1) {
        if (word != words) put(&out, " ", 1);
        const char *password = is_secret ? NULL : password_of_user(before, word);
        if (password) put(&out, word, (size_t)(password - word));
        bool is_masked = password || (is_secret && !jsi_starts_with(word, "--"));
        if (is_masked) put(&out, MASK, strlen(MASK));
        is_secret = !is_masked && put_argument(&out, word);
    }
    *out.at = '\0';
}
