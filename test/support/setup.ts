import { afterAll } from 'vitest';
import './offline';
import { removeScratch } from './project';

afterAll(removeScratch);
