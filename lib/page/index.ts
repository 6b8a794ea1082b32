export { createPage, type Page, type PageOptions, type Viewer } from './page';
