// The site is the Markdown in the folder above, as it reads in the repository.
const { themes } = require("prism-react-renderer");

module.exports = {
  title: "MCPProxy",
  tagline: "See, stop and prove what your AI agents do",
  url: process.env.DOCS_URL || "http://localhost",
  baseUrl: process.env.DOCS_BASE_URL || "/",
  favicon: "icon.svg",
  staticDirectories: ["../../assets"],
  onBrokenLinks: "throw",
  onBrokenAnchors: "throw",
  markdown: {
    format: "md",
    hooks: { onBrokenMarkdownLinks: "throw", onBrokenMarkdownImages: "throw" },
  },
  presets: [
    [
      "classic",
      {
        docs: { path: "..", exclude: ["site/**"], routeBasePath: "/", sidebarPath: "./sidebars.js" },
        blog: false,
        pages: false,
        theme: { customCss: "./theme.css" },
      },
    ],
  ],
  themeConfig: {
    colorMode: { respectPrefersColorScheme: true },
    navbar: { title: "MCPProxy", logo: { src: "icon.svg", alt: "" } },
    prism: { theme: themes.github, darkTheme: themes.vsDark, additionalLanguages: ["bash", "json", "toml"] },
  },
};
