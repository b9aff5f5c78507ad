/* The page on both sides of its data. embed.py writes the definitions. */
#pragma once

/* Both are empty in a build that lacks D3. */
extern const char jsi_page_head[], jsi_page_tail[];
