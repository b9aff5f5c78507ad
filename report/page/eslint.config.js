import js from "@eslint/js";

export default [
    js.configs.recommended,
    {
        languageOptions: { ecmaVersion: 2021, globals: { d3: "readonly", document: "readonly", window: "readonly" } },
        rules: {
            "eqeqeq": "error",
            "max-len": ["error", 120],
            "no-shadow": "error",
            "prefer-const": "error",
            // Names from a measurement must never be read as markup.
            "no-restricted-properties": ["error", ...["html", "innerHTML", "outerHTML", "insertAdjacentHTML"]
                .map((property) => ({ property, message: "Use text." }))],
        },
    },
];
