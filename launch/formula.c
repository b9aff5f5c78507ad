#include "launch/formula.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    double weights[JSI_MAX_OPERANDS], constant;
    bool has_events;
} sum;

static sum scaled(sum value, double factor) {
    for (size_t i = 0; i < JSI_MAX_OPERANDS; i++) value.weights[i] *= factor;
    value.constant *= factor;
    return value;
}

static bool apply(char operation, sum *left, sum right) {
    if (operation == '+' || operation == '-') {
        right = scaled(right, operation == '-' ? -1 : 1);
        for (size_t i = 0; i < JSI_MAX_OPERANDS; i++) left->weights[i] += right.weights[i];
        left->constant += right.constant;
        left->has_events |= right.has_events;
    } else if (operation == '*' && !left->has_events) {
        *left = scaled(right, left->constant);
    } else if (!right.has_events && (operation == '*' || (operation == '/' && right.constant != 0))) {
        *left = scaled(*left, operation == '*' ? right.constant : 1 / right.constant);
    } else {
        return false;
    }
    return true;
}

static bool evaluate(const char *postfix, size_t count, double weights[JSI_MAX_OPERANDS]) {
    sum stack[2 * JSI_MAX_OPERANDS];
    size_t depth = 0;
    for (const char *at = postfix; *(at += strspn(at, "| ")); at += strcspn(at, "|")) {
        bool is_event = *at == 'N';
        if (!is_event && (*at < '0' || *at > '9')) {
            if (depth < 2 || !apply(*at, &stack[depth - 2], stack[depth - 1])) return false;
            depth--;
            continue;
        }
        unsigned long number = strtoul(at + is_event, NULL, 10);
        if (depth == JSI_COUNT(stack) || (is_event && number >= count)) return false;
        stack[depth] = (sum){.constant = is_event ? 0 : (double)number, .has_events = is_event};
        if (is_event) stack[depth].weights[number] = 1;
        depth++;
    }
    if (depth != 1 || stack[0].constant != 0) return false;
    memcpy(weights, stack[0].weights, sizeof stack[0].weights);
    return true;
}

bool jsi_weigh_events(const char *derivation, const char *postfix, size_t count, double weights[JSI_MAX_OPERANDS]) {
    static const struct {
        const char *derivation;
        double of_later_events;
    } plain[] = {{"NOT_DERIVED", 0}, {"DERIVED_CMPD", 0}, {"DERIVED_ADD", 1}, {"DERIVED_SUB", -1}};
    if (count == 0 || count > JSI_MAX_OPERANDS) return false;
    if (postfix[0]) return evaluate(postfix, count, weights);
    for (size_t i = 0; i < JSI_COUNT(plain); i++) {
        if (strcmp(derivation[0] ? derivation : "NOT_DERIVED", plain[i].derivation) != 0) continue;
        for (size_t j = 0; j < count; j++) weights[j] = j ? plain[i].of_later_events : 1;
        return true;
    }
    return false;
}
